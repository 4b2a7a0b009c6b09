select rollout_id, checkpoint, task_id, success, step, tool, action
from 'steps.parquet'
where regexp_matches(action, 'git (log|show)')
order by rollout_id, step
