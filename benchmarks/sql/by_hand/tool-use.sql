select
    checkpoint, tool, count(*) as uses,
    uses / sum(count(*) filter (step = 1)) over (partition by checkpoint),
    avg((exit_code <> 0)::int), count(*) filter (refused)
from 'steps.parquet'
group by checkpoint, tool
order by checkpoint, uses desc, tool
