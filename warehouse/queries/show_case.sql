from cases where case_id = $id
