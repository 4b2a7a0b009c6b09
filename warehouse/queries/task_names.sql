select task_id, external_id, kind, verifier_version is not null as is_runnable
from tasks
order by is_runnable desc, created_at, task_id
