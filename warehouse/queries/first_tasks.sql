select repo_id from tasks where status = 'admitted' order by created_at limit $count
