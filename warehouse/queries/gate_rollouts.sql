select
    rollout_id as id,
    task_id in (select task_id from tasks) as task_exists,
    -- A live run goes on under its pinned verifiers, whatever has been hardened since.
    coalesce(g.outcome, given.outcome, 'ungraded') as outcome,
    g.cost_usd, trainable_tokens
from graded_rollouts g
left join stored.given_rewards given using (rollout_id)
-- One that is parked or outdated reaches no export.
semi join stored.rollouts using (rollout_id)
where not outdated
order by id
