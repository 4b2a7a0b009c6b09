select repo_id
from stored.tasks
where $task_ids is null or task_id in (select unnest($task_ids::varchar[]))
union
select repo_id from stored.parked_tasks where $task_ids is null
union
select repo_id from stored.environments where $task_ids is null
