select kind, id from (
    select 'task' as kind, task_id as id from stored.tasks
    union select 'task', task_id from stored.parked_tasks
    union all select 'rollout', rollout_id from stored.rollouts
    union all select 'overlay', overlay_id from stored.overlays
    union select 'case', case_id from stored.cases
)
where starts_with(id, $prefix) and list_contains($kinds, kind)
order by all
limit 6
