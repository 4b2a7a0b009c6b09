with named as (
    select 'task' as kind, task_id as id, external_id from stored.tasks
    union select 'task', task_id, external_id from stored.parked_tasks
    union select 'rollout', rollout_id, null from stored.attempts
    union select 'overlay', overlay_id, null from stored.overlays
    union select 'case', case_id, null from stored.cases
    union select 'finding', finding_id, null from stored.findings
)
select kind, id
from named
where (starts_with(id, $prefix) or lower(external_id) = $prefix) and list_contains($kinds, kind)
order by all
limit 6
