-- Which tasks of the pool does no rollout solve?
-- Rollouts with an overlay, an error or no verdict are left out. Where many were truncated, the
-- budget may be too small. Where another tool reported success, the verifier may be too strict.
-- $checkpoint = null: only this checkpoint's rollouts
-- $min_rollouts = 4: only tasks with at least this many
with hard as (
    select
        task_id, count(*) as rollouts, count(distinct checkpoint) as checkpoints,
        count(*) filter (truncated) as truncated,
        count(*) filter (reported_success) as reported_successes
    from graded_rollouts
    where success is not null and overlay_id is null
        and ($checkpoint is null or checkpoint = $checkpoint)
    group by task_id
    having not bool_or(success) and count(*) >= $min_rollouts
)
select task_id, repo_id, shape, split, hard.* exclude (task_id)
from hard
join tasks using (task_id)
where status = 'admitted'
order by rollouts desc, task_id;
