select task_id, verifier_version, statement
from verifiers
where statement_version = verifier_version and verifier_version > 1
order by verifier_version
