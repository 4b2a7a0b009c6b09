-- What does a solve cost, for each checkpoint and effort?
-- Failures are paid for too. Overlays, errors and ungraded rollouts are left out. If one cost is
-- unknown, the dollars are NULL. A nominal cost is a stand-in, as that of `search` is.
-- $checkpoint = null: only this checkpoint
select
    checkpoint, effort, rollouts, solved_rollouts / rollouts as solve_rate, unknown_costs,
    total_usd, usd_per_solve, usd_per_solved_task, nominal_cost
from cost_per_solve
where $checkpoint is null or checkpoint = $checkpoint
order by usd_per_solve nulls last, checkpoint, effort;
