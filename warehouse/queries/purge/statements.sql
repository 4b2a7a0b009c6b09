-- Those that no other repository's task has too.
with every_statement as (
    select repo_id, statement from stored.verifiers join stored.tasks using (task_id)
    union all
    select repo_id, statement from stored.parked_tasks
)
select statement from every_statement where repo_id in $names
except
select statement from every_statement where repo_id not in $names
