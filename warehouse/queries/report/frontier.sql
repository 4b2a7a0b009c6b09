-- Of `frontier_cells`, no more than a plot can show: some checkpoints, and a sample of their tasks.
with able as (
    select
        checkpoint,
        row_number() over (order by created_at desc, step desc, checkpoint desc) - 1 as age
    from checkpoints
    where checkpoint in (
        select checkpoint from frontier_cells where rollouts > 0
        group by checkpoint having count(distinct effort) > 1
    )
),
spread as (
    from able qualify age % ceil(count(*) over () / 20) = 0 or checkpoint = $base
),
sampled as (
    select checkpoint, age, task_id
    from frontier_cells
    join spread using (checkpoint)
    group by checkpoint, age, task_id
    qualify row_number() over (partition by checkpoint order by count(*) desc, md5(task_id)) <= $most
)
select c.*
from frontier_cells c
join sampled using (checkpoint, task_id)
order by age desc, list_position(['low', 'medium', 'high'], effort), task_id
