select round, task_id, verifier_version, rollout_id, checkpoint, parent_outcome, outcome, reason
from 'verdicts.parquet'
where outcome <> parent_outcome and not rolled_back
order by round desc, task_id, verifier_version, rollout_id
