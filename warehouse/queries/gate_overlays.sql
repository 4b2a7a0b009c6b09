select
    overlay_id, task_id, o.split, size as constraints, patch_only,
    s.status is not null as has_task,
    if(has_task, proved.overlay_id is not null, null) as had_witness,
    case when had_witness and o.status <> 'admitted'
        then coalesce(o.status_reason, 'It has not been proved under the current verifier.')
    end as witness_failure
from (select overlay_id, task_id, split, size, patch_only, status, status_reason from overlays) o
left join stored.task_states s using (task_id)
left join (select distinct overlay_id from stored.witnesses where holds) proved using (overlay_id)
where coalesce(s.status, 'admitted') = 'admitted'
