select finding_id, rollout_id, f.task_id, repo_id, checkpoint, f.kind, f.status, why, code, f.is_new
from listed_findings f
left join listed_tasks t using (task_id)
order by f.place
