select distinct rollout_id from stored.cheaters
