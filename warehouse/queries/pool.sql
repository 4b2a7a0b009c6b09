select
    task_id, source, repo_id, environment_id, kind, shape, split, verifier_version,
    -- Constraints and audits read Python, and the submission must be a patch.
    reference_patch is not null and not weak_verifier as is_python_patch
from tasks
where status = 'admitted'
order by task_id
