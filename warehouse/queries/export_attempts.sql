-- The rollouts of what may reach training. Never a verdict's reason, which may quote a hidden test.
with steps as (
    select checkpoint, run, step, if(run is null, null, max(step) over (partition by run) - step) as age
    from checkpoints
)
select
    p.*, g.rollout_id, g.group_id, g.group_index, r.episode_id, g.shown_version, g.checkpoint,
    g.is_language_model is not false as is_language_model, s.run, s.step, s.age as staleness,
    g.effort, g.origin, g.outcome, g.constraints_met, g.cheated, g.outdated, g.success, g.truncated,
    g.stop_reason, g.turns, g.cost_usd as cost, g.nominal_cost, a."lambda" as cost_penalty,
    a.calibrated, a.reward, g.trainable_tokens, a.baseline, a.advantage, a.all_failed, a.no_signal,
    a.baseline_kind
from graded_rollouts g
join stored.attempts r using (rollout_id)
join plan.prompts p on p.task_id = g.task_id and p.overlay_id is not distinct from g.overlay_id
left join advantages a using (rollout_id)
left join steps s on s.checkpoint = g.checkpoint
