-- The rollouts that a task's page lists: first those that a finding or a check names, then one of
-- each checkpoint and outcome in turn. Of those without a task, only the named ones.
create temp table listed_rollouts as
with named as (
    select rollout_id, min(turn) as turn
    from (
        select rollout_id, place as turn from listed_findings
        union all
        select id, turn from listed_offenders where subject = 'rollouts'
    )
    group by rollout_id
),
turns as (
    select
        rollout_id, task_id, checkpoint, named.turn as named,
        row_number() over (partition by task_id, checkpoint, success order by rollout_id) as turn
    from (select distinct on (rollout_id) rollout_id, task_id, checkpoint, success
          from graded_rollouts)
    left join named using (rollout_id)
)
select
    rollout_id, task_id, named,
    row_number() over (
        partition by task_id order by named, turn, c.created_at desc, rollout_id
    ) as turn
from turns
left join checkpoints c using (checkpoint)
qualify named is not null or task_id is not null and row_number() over (
    partition by task_id order by named, turns.turn, c.created_at desc, rollout_id
) <= $most
