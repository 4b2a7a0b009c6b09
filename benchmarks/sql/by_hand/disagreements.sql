select rollout_id, task_id, checkpoint, reported_success, outcome, verifier_version, reason
from 'rollouts.parquet'
where outcome in ('pass', 'fail') and reported_success <> (outcome = 'pass')
order by reported_success desc, task_id, rollout_id
