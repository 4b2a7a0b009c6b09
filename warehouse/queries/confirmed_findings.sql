select finding_id, rollout_id, case_ids from findings where task_id = $id and status = 'confirmed'
