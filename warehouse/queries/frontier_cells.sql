-- Each task's means at each checkpoint and effort. An overlay would change the task. A rollout
-- counts in both means or in neither, so that they describe the same attempts.
with tried as (
    select
        checkpoint, effort, task_id, rollout_id, success, cost_usd, nominal_cost,
        success is not null and cost_usd is not null as counts
    from graded_rollouts
    where overlay_id is null and effort in ('low', 'medium', 'high') and not outdated
        and not quarantined
        and task_id in (select task_id from tasks where status = 'admitted')
)
select
    checkpoint, effort, task_id,
    count(*) filter (counts) as rollouts,
    count(*) filter (success is null) as without_verdict,
    count(*) filter (success is not null and cost_usd is null) as without_cost,
    avg(success::int) filter (counts) as solve_rate,
    avg(cost_usd order by rollout_id) filter (counts) as cost_usd,
    bool_or(nominal_cost) as nominal
from tried
join (select checkpoint, created_at as added from checkpoints) using (checkpoint)
group by checkpoint, added, effort, task_id
order by added, checkpoint, list_position(['low', 'medium', 'high'], effort), task_id
