select
    o.overlay_id, task_id, t.verifier_version,
    t.statement || chr(10) || chr(10) || o.instructions as prompt, o.constraints
from overlays o
join tasks t using (task_id)
where t.status = 'admitted' and t.split = 'train'
order by o.overlay_id
