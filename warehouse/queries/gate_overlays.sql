select
    overlay_id as id,
    task_id in (select task_id from tasks) as task_exists,
    len(constraints) as constraints,
    length(witness_patch) as witness_characters
from overlays
order by id
