-- Imported rollouts that have never met their task.
select distinct rollout_id, external_id, prompt
from stored.parked_rollouts
anti join stored.rollouts using (rollout_id)
anti join (from stored.parked_rollouts where task_id is not null) using (rollout_id)
