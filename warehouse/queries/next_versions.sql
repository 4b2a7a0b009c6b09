select task_id, max(verifier_version) + 1 as next_version
from stored.verifiers
where task_id in (select unnest($task_ids::varchar[]))
group by task_id
