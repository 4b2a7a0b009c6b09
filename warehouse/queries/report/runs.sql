-- Newest first.
select
    name, state, stages, started_at, ended_at, seconds, problems, gate_passed, pool, new_tasks,
    new_rollouts, new_verifiers, newly_quarantined
from runs
where state <> 'skipped'
order by started_at desc
limit 15
