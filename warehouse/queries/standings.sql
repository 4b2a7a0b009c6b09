select
    checkpoint, count(*) filter (outcome = 'pass') as passes,
    count(*) filter (outcome = 'fail') as failures
from graded_rollouts
semi join stored.hardenable using (task_id)
where outcome in ('pass', 'fail')
group by checkpoint
order by checkpoint
