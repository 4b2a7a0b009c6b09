-- What a rollout may call its task, unless another repository's task is called so too.
with every_name as (
    select repo_id, lower(unnest([task_id, external_id])) as name from stored.tasks
    union all
    select repo_id, lower(unnest([task_id, external_id])) from stored.parked_tasks
)
select name from every_name where repo_id in $names and name is not null
except
select name from every_name where repo_id not in $names
