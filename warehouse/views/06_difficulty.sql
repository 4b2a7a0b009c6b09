-- How the latest checkpoint fares on each task, without overlays. It is the one that was added
-- last, and a language model goes before the built-in search. One step of a run tries few tasks, so
-- earlier steps and then its parent make up what a task lacks of four rollouts.
create view difficulty as
with latest as (
    select checkpoint, run, parent from checkpoints
    where checkpoint in (select checkpoint from stored.rollouts)
    order by is_language_model desc, created_at desc, step desc nulls last, checkpoint
    limit 1
),
kin as (
    select
        c.checkpoint,
        row_number() over (order by c.created_at desc, c.step desc nulls last, c.checkpoint) as age
    from checkpoints c
    join latest on c.checkpoint in (latest.checkpoint, latest.parent) or c.run = latest.run
),
tries as (
    select task_id, checkpoint, age, count(*) as tried, count(*) filter (success) as solved
    from graded_rollouts
    join kin using (checkpoint)
    where success is not null and overlay_id is null
    group by task_id, checkpoint, age
    qualify sum(tried) over (partition by task_id order by age) - tried < 4
)
select
    task_id, arg_min(checkpoint, age) as checkpoint, sum(tried)::bigint as rollouts,
    sum(solved) / rollouts as solve_rate,
    case
        when rollouts < 4 then 'too_few_rollouts'
        when sum(solved) = rollouts then 'always_solved'
        when sum(solved) = 0 then 'never_solved'
        else 'sometimes_solved'
    end as mark
from tries
group by task_id;
