-- Other repositories' tasks that never train because a duplicate in this one is on the list.
select distinct t.task_id
from stored.parked_tasks p
join tasks t on t.task_id = p.duplicate_of
where p.repo_id in $names and t.repo_id not in $names and t.never_train
order by all
