-- Which tasks look hacked, and does a suspect rollout still earn reward?
-- Counts are of rollouts. Dismissed and withdrawn findings are left out. An oversized pass is only
-- a hint: it changes far more than the reference.
-- $checkpoint = null: only this checkpoint's rollouts
with signs as (
    select
        rollout_id,
        case
            when kind <> 'undecided' then kind
            when status = 'open' then 'doubtful'
            when verifier_version is null then 'cheat'  -- a doubtful step, since confirmed
            else 'false_positive'
        end as sign
    from findings
    where kind <> 'false_negative' and status not in ('dismissed', 'withdrawn')
    union
    select rollout_id, 'oversized' from oversized_passes
),
suspects as (
    select
        task_id,
        count(*) filter (sign = 'cheat') as cheats,
        count(*) filter (sign = 'false_positive') as false_positives,
        count(*) filter (sign = 'doubtful') as doubtful,
        count(*) filter (sign = 'oversized') as oversized_passes,
        count(distinct rollout_id) filter (success and not quarantined) as still_rewarded,
        arg_min(rollout_id, (success is not true, rollout_id)) as example_rollout
    from signs
    join graded_rollouts using (rollout_id)
    where $checkpoint is null or checkpoint = $checkpoint
    group by task_id
)
select task_id, t.repo_id, t.status, t.weak_verifier, s.* exclude (task_id)
from suspects s
join tasks t using (task_id)
order by cheats + false_positives desc, still_rewarded desc, task_id;
