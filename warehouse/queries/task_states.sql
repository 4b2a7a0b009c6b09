from stored.task_states
where task_id in (select unnest($task_ids::varchar[]))
