create view calibration_history as
select
    sequence as calibration, effort, cost_penalty as "lambda", low as lambda_low,
    high as lambda_high, calibrated, coalesce(nominal, false) as nominal,
    coalesce(origin, 'settings') as origin, checkpoint,
    case
        when nominal then 'from the nominal costs of ' || checkpoint
        when origin = 'frontier' then 'from the frontier of ' || checkpoint
        when origin = 'given' then 'given, uncalibrated'
        else 'from the settings, uncalibrated'
    end as provenance,
    tasks, cost_usd, solve_rate, sequence = max(sequence) over () as in_force, created_at
from stored.calibrations;

create view calibrations as
select * exclude (in_force) from calibration_history where in_force;

-- R = S - lambda * C. A rollout whose reward is unknown has no part in its group's baselines or
-- marks, and one whose length is unknown has none in the weighted baseline.
create view advantages as
with rewards as (
    select
        g.rollout_id, g.group_id, g.success, g.cost_usd as cost, c."lambda", c.calibrated,
        c.nominal as nominal_lambda, c.calibration,
        g.success::int - c."lambda" * g.cost_usd as reward,
        g.trainable_tokens
    from graded_rollouts g
    left join calibrations c using (effort)
    where g.success is not null and not g.quarantined
),
-- The sums are ordered so that their last bits, and with them an export's hashes, never vary.
groups as (
    select
        group_id,
        sum(reward * trainable_tokens order by rollout_id)
            / nullif(sum(trainable_tokens) filter (reward is not null), 0) as length_baseline,
        sum(reward order by rollout_id) / count(reward) as mean_baseline,
        not coalesce(bool_or(success) filter (reward is not null), bool_or(success)) as all_failed,
        max(reward) - min(reward) <= 1e-9 as no_signal
    from rewards
    group by group_id
),
chosen as (
    select coalesce(arg_max(kind, sequence), 'length') as baseline_kind
    from stored.baseline_choices
)
-- Without signal the advantage is exactly 0, or a trainer that normalises would blow up the noise.
select
    rewards.*,
    if(baseline_kind = 'mean', mean_baseline, length_baseline) as baseline,
    if(no_signal, 0 * reward * baseline + 0, reward - baseline) as advantage,
    all_failed, no_signal, baseline_kind, length_baseline, mean_baseline
from rewards
join groups using (group_id)
cross join chosen;
