select distinct task_id, overlay_id from stored.attempts where checkpoint = $checkpoint and origin = 'sampled'
