-- The units of one of a plan's tables, by what a mix knows of them, each lot shuffled by the seed.
with units as (
    select unit, key, min((source, repo_id, kind, difficulty)) as stratum
    from query_table($1)
    where unit is not null
    group by all
)
select
    stratum[1], stratum[2], stratum[3], stratum[4], list(unit order by md5($2::varchar || key), unit)
from units
group by stratum
