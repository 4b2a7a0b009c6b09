select
    name, started_at, state, seconds, new_tasks, new_rollouts, new_verifiers, newly_quarantined,
    pool, gate_passed, problems
from 'runs.parquet'
order by started_at desc
limit 10
