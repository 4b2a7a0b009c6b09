-- How the latest checkpoint fares on each task, without overlays. It is the one that was added
-- last, and a language model goes before the built-in search. One step of a run tries few tasks,
-- so a task that it has not tried goes by the last checkpoint of the same run that has.
create view difficulty as
with latest as (
    select checkpoint, run from checkpoints
    where checkpoint in (select checkpoint from stored.rollouts)
    order by is_language_model desc, created_at desc, step desc nulls last, checkpoint
    limit 1
),
kin as (
    select c.checkpoint, c.created_at as added, c.step
    from checkpoints c
    join latest on c.checkpoint = latest.checkpoint or c.run = latest.run
)
select
    task_id, checkpoint, count(*) as rollouts, avg(success::int) as solve_rate,
    case
        when count(*) < 4 then 'too_few_rollouts'
        when bool_and(success) then 'always_solved'
        when not bool_or(success) then 'never_solved'
        else 'sometimes_solved'
    end as mark
from graded_rollouts
join kin using (checkpoint)
where success is not null and overlay_id is null
group by task_id, checkpoint, added, step
qualify row_number() over (
    partition by task_id order by added desc, step desc nulls last, checkpoint
) = 1;
