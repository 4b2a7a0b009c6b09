select task_id, source, repo_id, environment_id, kind, verifier_version, statement as prompt
from tasks
where status = 'admitted' and split = 'train'
order by task_id
