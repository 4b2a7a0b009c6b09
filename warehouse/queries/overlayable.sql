-- Constraints read Python, and the submission must be a patch.
select
    task_id, external_id is not null or fault_by is not null as is_foreign,
    (select count(*) from overlays o where o.task_id = t.task_id and o.status = 'admitted') as overlays
from tasks t
where status = 'admitted' and reference_patch is not null and not weak_verifier
    and environment_id is not null
order by task_id
