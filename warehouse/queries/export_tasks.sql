select
    task_id, external_id, source, repo_id, licence, environment_id, revision_id, image, kind, shape,
    model_written, fault_by, statement_by, verifier_version, statement as prompt
from tasks
where status = 'admitted' and split = 'train'
order by task_id
