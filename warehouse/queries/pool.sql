select
    task_id, source, repo_id, environment_id, kind, shape, split, verifier_version,
    (select statement_version from stored.verifiers v
     where v.task_id = t.task_id and v.verifier_version = t.verifier_version) as statement_version
from tasks t
where status = 'admitted'
order by task_id
