select rollout_id, max(sequence) as sequence
from stored.parked_rollouts
where rollout_id in (
    select rollout_id from stored.attempts where waiting is not null and error is null
)
group by rollout_id
