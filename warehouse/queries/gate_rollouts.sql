-- One that is parked or outdated reaches no export, and nor does one whose task is out of the pool.
with refutations as (
    select
        rollout_id, if(kind = 'false_negative', 'fail', 'pass') as wrong_outcome,
        min(finding_id) as refuted_by
    from findings
    where kind in ('false_positive', 'false_negative') and status in ('open', 'confirmed')
    group by all
)
select
    g.rollout_id, g.task_id, g.overlay_id, g.checkpoint, g.effort,
    -- A live run goes on under its pinned verifiers, whatever has been hardened since.
    coalesce(g.outcome, given.outcome) as outcome,
    g.success, g.truncated, g.turns, g.patch_lines, g.seconds, g.cost_usd, g.trainable_tokens,
    case
        when s.status is null then 'task'
        when g.overlay_id is not null and g.overlay_id not in (select overlay_id from stored.overlays)
            then 'overlay'
        when g.checkpoint not in (select checkpoint from stored.checkpoints) then 'checkpoint'
    end as missing,
    case when coalesce(g.outcome, given.outcome) = 'error'
        then left(coalesce(g.reason, given.reason, ''), 200) end as grading_error,
    refuted_by
from graded_rollouts g
left join stored.given_rewards given using (rollout_id)
semi join stored.rollouts using (rollout_id)
left join stored.task_states s on s.task_id = g.task_id
left join refutations f on f.rollout_id = g.rollout_id and f.wrong_outcome = g.outcome
where not g.outdated and coalesce(s.status, 'admitted') = 'admitted'
