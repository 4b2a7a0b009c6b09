-- How the latest checkpoint fares on each task, without overlays. It is the one that was added
-- last, and a language model goes before the built-in search.
create view difficulty as
with latest as (
    select checkpoint from checkpoints
    where checkpoint in (select checkpoint from stored.rollouts)
    order by is_language_model desc, created_at desc
    limit 1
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
semi join latest using (checkpoint)
where success is not null and overlay_id is null
group by all;
