select
    task_id, repo_id, shape, split, count(*) as rollouts, count(distinct checkpoint),
    count(*) filter (truncated), count(*) filter (reported_success)
from 'rollouts.parquet'
where success is not null and overlay_id is null and status = 'admitted'
group by task_id, repo_id, shape, split
having not bool_or(success) and rollouts >= 4
order by rollouts desc, task_id
