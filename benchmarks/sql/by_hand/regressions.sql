with cells as (
    select
        task_id, repo_id, shape,
        avg(success::int) filter (checkpoint = 'step-8') as rate_before,
        avg(success::int) filter (checkpoint = 'step-9') as rate_after,
        count(*) filter (checkpoint = 'step-8') as tried_before,
        count(*) filter (checkpoint = 'step-9') as tried_after
    from 'rollouts.parquet'
    where success is not null and overlay_id is null and checkpoint in ('step-8', 'step-9')
    group by task_id, repo_id, shape, effort
    having tried_before > 0 and tried_after > 0
)
select
    task_id, repo_id, shape, 'step-8', 'step-9', avg(rate_before) as before,
    avg(rate_after) as after, round(after - before, 9) as change,
    sum(tried_before) as rollouts_before, sum(tried_after) as rollouts_after
from cells
group by task_id, repo_id, shape
having change < 0
order by change, rollouts_before + rollouts_after desc, task_id
