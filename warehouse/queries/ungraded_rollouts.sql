select
    g.rollout_id, g.task_id, g.is_language_model,
    (select coalesce(max(attempt), 0) + 1 from verdicts v
     where v.rollout_id = g.rollout_id and v.verifier_version = g.verifier_version) as attempt
from graded_rollouts g
where g.verifier_version is not null and g.error is null and g.waiting is null
    and coalesce(g.outcome, 'error') = 'error'
    and ($checkpoint::varchar is null or g.checkpoint = $checkpoint)
order by g.task_id, g.rollout_id
