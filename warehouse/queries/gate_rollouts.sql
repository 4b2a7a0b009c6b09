select
    rollout_id as id,
    task_id in (select task_id from tasks) as task_exists,
    coalesce(outcome, 'ungraded') as outcome,
    cost_usd, trainable_tokens
from graded_rollouts
-- One that is parked or outdated reaches no export.
semi join stored.rollouts using (rollout_id)
where not outdated
order by id
