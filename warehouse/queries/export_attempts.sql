-- The rollouts of what may reach training. Never a verdict's reason, which may quote a hidden test.
with steps as (
    -- A trainer may keep one checkpoint's name from step to step.
    select rollout_id, coalesce(w.run, c.run) as run, coalesce(w.step, c.step) as step
    from stored.attempts
    left join checkpoints c using (checkpoint)
    left join stored.given_rewards w using (rollout_id)
),
newest as (
    select run, max(step) as step
    from (select run, step from checkpoints union all select run, step from stored.given_rewards)
    group by run
)
select
    p.*, g.rollout_id, g.group_id, g.group_index, r.episode_id, g.shown_version, g.checkpoint,
    g.is_language_model is not false as is_language_model, s.run, s.step,
    n.step - s.step as staleness, g.effort, g.origin, g.outcome, g.constraints_met, g.cheated,
    g.outdated, g.quarantined, g.success, g.truncated,
    g.stop_reason, g.turns, g.cost_usd as cost, g.nominal_cost, a."lambda" as cost_penalty,
    a.calibrated, a.reward, g.trainable_tokens, a.baseline, a.advantage, a.all_failed, a.no_signal,
    a.baseline_kind
from graded_rollouts g
join stored.attempts r using (rollout_id)
join plan.prompts p on p.task_id = g.task_id and p.overlay_id is not distinct from g.overlay_id
left join advantages a using (rollout_id)
join steps s using (rollout_id)
left join newest n on n.run = s.run
