select rollout_id from stored.held_rollouts
