select rollout_id from stored.attempts where waiting is not null and error is null
