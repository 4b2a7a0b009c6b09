select
    o.overlay_id, task_id, t.verifier_version,
    concat_ws(chr(10) || chr(10), t.statement, o.instructions) as prompt,
    o.system, o.agents_file, o.later_message, o.patch_only, o.constraints
from overlays o
join tasks t using (task_id)
where o.status = 'admitted' and o.split = 'train'
order by o.overlay_id
