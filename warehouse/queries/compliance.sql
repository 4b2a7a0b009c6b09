select
    kind,
    count(*) as checked,
    avg((outcome = 'pass')::int) as pass_rate
from constraint_results
semi join (from rollouts where patch <> '') using (rollout_id)
group by kind
order by kind
