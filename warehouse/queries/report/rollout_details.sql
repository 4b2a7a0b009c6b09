with chosen as (
    select unnest($ids::varchar[]) as rollout_id
),
history as (
    select
        rollout_id,
        list({'verifier_version': verifier_version, 'outcome': outcome, 'reason': reason}
             order by verifier_version, attempt) as verdicts
    from verdicts
    semi join chosen using (rollout_id)
    group by rollout_id
),
rules as (
    select
        rollout_id,
        list({'kind': kind, 'outcome': outcome, 'reason': reason} order by position) as constraints
    from constraint_results
    semi join chosen using (rollout_id)
    group by rollout_id
),
episodes as (
    select rollout_id, episode_id from stored.attempts semi join chosen using (rollout_id)
)
select
    rollout_id, episode_id, task_id, overlay_id, checkpoint, is_language_model, effort, origin,
    outcome, reason, waiting, verifier_version, constraints_met,
    cheated, outdated, quarantined, reported_success, turns, trainable_tokens, cost_usd,
    nominal_cost, stop_reason, created_at, left(final_message, $longest) as final_message,
    left(patch, $longest) as patch, verdicts, constraints
from graded_rollouts
join episodes using (rollout_id)
left join history using (rollout_id)
left join rules using (rollout_id)
