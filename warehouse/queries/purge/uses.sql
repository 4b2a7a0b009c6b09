with tried as (
    select checkpoint, count(*) as rollouts, count(g.rollout_id) as given_rewards
    from stored.attempts
    semi join (select unnest($rollouts::varchar[]) as rollout_id) using (rollout_id)
    left join stored.given_rewards g using (rollout_id)
    group by checkpoint
),
written as (
    select checkpoint, count(*) as writings
    from stored.writings
    where repo_id in $names
    group by checkpoint
)
select
    checkpoint, c.run, coalesce(rollouts, 0) as rollouts,
    coalesce(given_rewards, 0) as given_rewards, coalesce(writings, 0) as writings, c.endpoint
from tried
full join written using (checkpoint)
left join checkpoints c using (checkpoint)
order by c.created_at, checkpoint
