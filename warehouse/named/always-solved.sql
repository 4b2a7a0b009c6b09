-- Which tasks of the pool does every rollout solve?
-- Rollouts with an overlay, an error or no verdict are left out.
-- $checkpoint = null: only this checkpoint's rollouts
-- $min_rollouts = 4: only tasks with at least this many
with easy as (
    select
        task_id, count(*) as rollouts, count(distinct checkpoint) as checkpoints,
        avg(turns) as mean_turns
    from graded_rollouts
    where success is not null and overlay_id is null
        and ($checkpoint is null or checkpoint = $checkpoint)
    group by task_id
    having bool_and(success) and count(*) >= $min_rollouts
)
select task_id, repo_id, shape, split, rollouts, checkpoints, mean_turns
from easy
join tasks using (task_id)
where status = 'admitted'
order by rollouts desc, task_id;
