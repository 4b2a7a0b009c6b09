-- A task without an environment runs in its own image, whichever sandbox the workspace has.
select
    task_id, reference_patch is not null as is_patch,
    environment_id is not null and (external_id is not null or fault_by is not null) as is_foreign,
    (select count(*) from overlays o where o.task_id = t.task_id and o.status = 'admitted') as overlays
from tasks t
where status = 'admitted' and (reference_patch is not null or kind = 'terminal')
order by task_id
