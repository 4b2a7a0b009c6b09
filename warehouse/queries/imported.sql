with every as (
    select rollout_id, external_id, origin, patch, "group", effort, overlay_id, replaces
    from stored.rollouts
    where checkpoint = $checkpoint and origin not in ('sampled', 'live')
    union all
    select rollout_id, external_id, origin, patch, "group", effort, overlay_id, replaces
    from stored.parked_rollouts
    anti join stored.rollouts using (rollout_id)
    where checkpoint = $checkpoint and origin not in ('sampled', 'live')
    qualify sequence = max(sequence) over (partition by rollout_id)
)
select *, rollout_id in (select replaces from every where replaces is not null) as is_replaced
from every
