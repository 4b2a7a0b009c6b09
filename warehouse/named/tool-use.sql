-- Which tools does each checkpoint call, and how often do the calls fail?
-- `per_rollout` is over the rollouts whose steps were recorded. `failed_share` is over the calls
-- that have an exit status. `message` stands for a reply that calls no tool.
-- $checkpoint = null: only this checkpoint's rollouts
select checkpoint, tool, uses, per_rollout, failed_share, refused
from tool_use
where $checkpoint is null or checkpoint = $checkpoint
order by checkpoint, uses desc, tool;
