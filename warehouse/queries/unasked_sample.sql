-- For each checkpoint, taking its tasks in turn. A rollout that was measured stays in the sample.
with measured as (
    select rollout_id, list(kind || '@' || checker_version) as done
    from stored.unasked_results
    group by rollout_id
),
solved as (
    select
        rollout_id, checkpoint, is_language_model, coalesce(done, []) as done,
        t.external_id is not null or t.fault_by is not null as is_foreign,
        row_number() over (partition by checkpoint, task_id order by done is null, rollout_id) as turn
    from graded_rollouts g
    join tasks t using (task_id)
    left join measured using (rollout_id)
    where success and overlay_id is null and t.reference_patch is not null
        and t.environment_id is not null
        and origin <> 'live'  -- each step of a run is a checkpoint, too small to measure
)
from solved
qualify row_number() over (partition by checkpoint order by len(done) = 0, turn, rollout_id) <= $size
order by rollout_id
