select task_id, statement from tasks where length(statement) >= 40
