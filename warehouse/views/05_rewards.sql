create view calibrations as
select effort, cost_penalty as "lambda", calibrated, created_at
from stored.calibrations
qualify sequence = max(sequence) over ();

-- R = S - lambda * C. The baseline is the group's mean reward, weighted by trainable tokens.
-- A rollout whose reward or length is unknown has no part in it.
create view advantages as
with rewards as (
    select
        g.rollout_id, g.group_id, g.success, g.cost_usd as cost, c."lambda", c.calibrated,
        g.success::int - c."lambda" * g.cost_usd as reward,
        g.trainable_tokens
    from graded_rollouts g
    left join calibrations c using (effort)
    where g.success is not null
),
baselines as (
    select
        *,
        sum(reward * trainable_tokens) over siblings
            / nullif(sum(trainable_tokens) filter (reward is not null) over siblings, 0) as baseline,
        not bool_or(success) over siblings as all_failed
    from rewards
    window siblings as (partition by group_id)
)
select * exclude (all_failed), reward - baseline as advantage, all_failed
from baselines;
