select
    checkpoint, effort, split, count(*), count(*) filter (outcome is null),
    count(*) filter (outcome = 'error'), avg(success::int), avg(truncated::int), avg(turns),
    avg(trainable_tokens)
from 'rollouts.parquet'
where overlay_id is null
group by checkpoint, effort, split
order by checkpoint, effort, split desc
