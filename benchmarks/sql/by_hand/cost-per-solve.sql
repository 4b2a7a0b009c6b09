select
    checkpoint, effort, count(*), avg(success::int), count(*) - count(cost_usd) as unknown,
    if(unknown = 0, sum(cost_usd), null) as usd, usd / count(*) filter (success) as usd_per_solve,
    usd / count(distinct task_id) filter (success), bool_or(nominal_cost)
from 'rollouts.parquet'
where success is not null and overlay_id is null
group by checkpoint, effort
order by usd_per_solve nulls last, checkpoint, effort
