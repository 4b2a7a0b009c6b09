select list(episode_id) as episode_ids from stored.given_rewards where run = $run
