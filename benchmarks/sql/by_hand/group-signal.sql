with groups as (
    select checkpoint, effort, count(*) as size, count(*) filter (success) as solved
    from 'rollouts.parquet'
    where success is not null and not quarantined
    group by checkpoint, effort, group_id
)
select
    checkpoint, effort, count(*), count(*) filter (solved > 0 and solved < size) as mixed,
    count(*) filter (size > 1 and solved = size), count(*) filter (size > 1 and solved = 0),
    count(*) filter (size = 1), mixed / count(*)
from groups
group by checkpoint, effort
order by checkpoint, effort
