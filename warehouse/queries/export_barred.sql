-- What must stay out of training. An overlay's status holds only for the version beside it, or
-- without one for all.
select
    task_id, null::varchar as overlay_id, null::bigint as verifier_version,
    if(status = 'admitted', 'held out', status) as why
from tasks
where status <> 'admitted' or split is distinct from 'train'
union all
select
    task_id, overlay_id,
    if(o.split = 'train' and overlay_id not in (select overlay_id from stored.held_overlays),
        o.verifier_version, null),
    if(o.split = 'train', o.status, 'held out')
from overlays o
join tasks t using (task_id)
where t.status = 'admitted' and t.split = 'train' and (o.status <> 'admitted' or o.split <> 'train')
order by all
