select distinct task_id, overlay_id from rollouts where checkpoint = $checkpoint
