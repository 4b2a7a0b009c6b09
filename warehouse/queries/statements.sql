select distinct task_id, statement
from (select task_id, statement from tasks union all select task_id, statement from verifiers)
where length(statement) >= 40
