-- How many groups have both a success and a failure to learn from?
-- Only rollouts whose success is known and that are not quarantined count. A group with one of
-- them is `single`. One in which all succeeded can teach only to spend less.
-- $checkpoint = null: only this checkpoint
with groups as (
    select checkpoint, effort, count(*) as size, count(*) filter (success) as solved
    from graded_rollouts
    where success is not null and not quarantined
        and ($checkpoint is null or checkpoint = $checkpoint)
    group by checkpoint, effort, group_id
)
select
    checkpoint, effort, count(*) as groups,
    count(*) filter (solved > 0 and solved < size) as mixed,
    count(*) filter (size > 1 and solved = size) as all_solved,
    count(*) filter (size > 1 and solved = 0) as all_failed,
    count(*) filter (size = 1) as single,
    mixed / count(*) as mixed_share
from groups
group by checkpoint, effort
order by checkpoint, effort;
