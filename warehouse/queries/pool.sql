select
    task_id, source, repo_id, environment_id, kind, shape, split, verifier_version,
    (select statement_version from stored.verifiers v
     where v.task_id = t.task_id and v.verifier_version = t.verifier_version) as statement_version,
    -- Constraints read Python, and the submission must be a patch.
    reference_patch is not null and not weak_verifier as is_python_patch
from tasks t
where status = 'admitted'
order by task_id
