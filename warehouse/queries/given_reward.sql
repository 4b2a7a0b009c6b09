select * exclude (created_at)
from stored.given_rewards
where episode_id = $episode_id and run = coalesce($run::varchar, run)
    and rollout_id in (select rollout_id from stored.attempts)
order by created_at desc
limit 1
