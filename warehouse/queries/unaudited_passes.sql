select
    g.rollout_id, g.task_id, g.is_language_model,
    (select max(verifier_version) + 1 from stored.verifiers v where v.task_id = g.task_id)
        as next_version
from graded_rollouts g
where g.outcome = 'pass'
    -- An audit compares a library with the reference, starting from its recorded cases.
    and g.task_id in (select task_id from stored.verifiers where len(case_ids) > 0)
    and g.rollout_id not in (select rollout_id from audits where auditor_version = $auditor_version)
order by g.task_id, g.rollout_id
