-- Which rollouts have no reward, and why: errors, no verdict, an unknown cost?
-- Each counts under its first cause. Those with the same first line of detail are put together.
-- $checkpoint = null: only this checkpoint's rollouts
with causes as (
    select
        checkpoint, rollout_id,
        case
            when error is not null then 'rollout error'
            when outcome = 'error' then 'grading error'
            when waiting is not null then 'waiting'
            when outcome is null and outdated then 'outdated'
            when outcome is null then 'not graded'
            when success is null then 'constraint not checked'
            when quarantined then 'quarantined'
            when cost_usd is null then 'unknown cost'
            when effort is null or effort not in (select effort from calibrations) then 'no lambda'
        end as cause,
        split_part(if(outcome = 'error', reason, waiting), chr(10), 1) as detail
    from graded_rollouts
    where $checkpoint is null or checkpoint = $checkpoint
)
select checkpoint, cause, count(*) as rollouts, min(rollout_id) as example_rollout, detail
from causes
where cause is not null
group by checkpoint, cause, detail
order by rollouts desc, checkpoint, cause, detail;
