select task_id, repo_id, shape, quarantined_by, check_name, since, reason
from 'tasks.parquet'
where status = 'quarantined'
order by since desc, task_id
