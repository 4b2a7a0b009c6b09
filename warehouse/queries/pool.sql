select task_id, source, environment_id, kind, verifier_version
from tasks
where status = 'admitted'
order by task_id
