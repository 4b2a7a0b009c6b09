-- Which tasks are in quarantine, since when, and why?
-- A task has a row for each cause. The newest comes first.
select task_id, repo_id, shape, quarantined_by, check_name, q.created_at as since, reason
from quarantine q
join tasks using (task_id)
where subject in ('tasks', 'verifiers')
order by since desc, task_id, check_name;
