select
    overlay_id as id,
    task_id in (select task_id from tasks) as task_exists,
    size as constraints,
    status = 'admitted' or task_id not in (select task_id from tasks where status = 'admitted')
        as is_proved,
    overlay_id in (select overlay_id from witnesses where holds) as had_witness
from overlays
order by id
