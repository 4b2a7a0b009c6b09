-- Which tools does each checkpoint call, and how often do the calls fail?
-- `per_rollout` is over the rollouts whose steps were recorded. `failed_share` is over the calls
-- that have an exit status. `message` stands for a reply that calls no tool.
-- $checkpoint = null: only this checkpoint's rollouts
with uses as (
    select
        checkpoint, tool, count(*) as uses, count(*) filter (step = 1) as first_uses,
        avg((exit_code <> 0)::int) as failed_share, count(*) filter (refused) as refused
    from steps
    join rollouts using (rollout_id)
    where $checkpoint is null or checkpoint = $checkpoint
    group by checkpoint, tool
)
select
    checkpoint, tool, uses,
    uses / sum(first_uses) over (partition by checkpoint) as per_rollout,  -- each has one step 1
    failed_share, refused
from uses
order by checkpoint, uses desc, tool;
