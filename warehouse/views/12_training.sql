create view given_rewards as
select
    rollout_id, g.run, g.step, r.checkpoint, r.task_id, r.overlay_id, r.effort, r.group_id,
    g.verifier_version, g.outcome, g.reason, g.success, g.cost_usd as cost, g.calibration,
    g.cost_penalty as "lambda", g.reward, g.episode_id, g.created_at
from stored.given_rewards g
join stored.attempts r using (rollout_id);

-- `kl` estimates KL(sampler || trainer) for a token as the mean of exp(d) - 1 - d, where d is the
-- trainer's logprob minus the sampler's.
create view divergences as
select
    rollout_id, run, step, tokens, sum_k3 / tokens as kl, sum_k1 / tokens as mean_gap,
    largest as largest_gap
from stored.divergences
qualify row_number() over (partition by rollout_id, run, step order by created_at desc) = 1;

-- Drift is measured from the median of a run's first five steps that have the figure.
create view training_health as
with rewards as (
    select
        run, step, count(*) as episodes, count(*) - count(reward) as unrewarded,
        avg(success::int) as solve_rate, avg(cost) as mean_cost, avg(reward) as mean_reward
    from given_rewards
    group by all
),
gaps as (
    select
        run, step, sum(tokens)::bigint as kl_tokens, sum(kl * tokens) / sum(tokens) as kl,
        max(largest_gap) as largest_gap
    from divergences
    group by all
),
drafts as (
    select
        coalesce(g.run, k.run) as run, coalesce(g.step, k.step) as step,
        sum(draft_tokens)::bigint as draft_tokens,
        sum(accepted_draft_tokens) / nullif(sum(draft_tokens), 0) as draft_acceptance
    from stored.calls c
    join stored.attempts r using (episode_id)
    join checkpoints k using (checkpoint)
    left join stored.given_rewards g using (rollout_id)
    where c.draft_tokens is not null and accepted_draft_tokens is not null
        and coalesce(g.run, k.run) is not null and coalesce(g.step, k.step) is not null
    group by all
),
numbered as (
    select
        *, count(kl) over so_far as kl_steps, count(draft_acceptance) over so_far as draft_steps
    from rewards
    full join gaps using (run, step)
    full join drafts using (run, step)
    window so_far as (partition by run order by step)
),
compared as (
    select
        * exclude (kl_steps, draft_steps),
        median(kl) filter (kl_steps <= 5) over so_far as early_kl,
        median(draft_acceptance) filter (draft_steps <= 5) over so_far as early_draft_acceptance
    from numbered
    window so_far as (partition by run order by step)
),
judged as (
    select
        *, kl > 0.05 or kl > greatest(3 * early_kl, 0.001) as kl_drift,
        -- By a tenth, and by more than three standard errors.
        early_draft_acceptance - draft_acceptance > greatest(
            0.1 * early_draft_acceptance,
            3 * sqrt(greatest(0, early_draft_acceptance * (1 - early_draft_acceptance)) / draft_tokens)
        ) as draft_drift
    from compared
)
select
    *,
    nullif(concat_ws(
        ' ',
        if(kl_drift, 'The sampler and the trainer disagree. Check the weight sync, the precision '
            || 'and how logprobs are taken.', null),
        if(draft_drift, 'The draft model has fallen behind. Retrain it on `taskmill export '
            || 'specforge`.', null)
    ), '') as warning
from judged;
