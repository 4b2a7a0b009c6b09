-- Band 0 is never solved, 6 is always solved, and those between are fifths.
select
    case
        when mark = 'too_few_rollouts' then null
        when mark = 'always_solved' then 6
        else ceil(5 * d.solve_rate - 1e-9)::int
    end as band,
    count(*) as tasks, list(distinct checkpoint) as checkpoints
from difficulty d
join listed_tasks using (task_id)
where status = 'admitted'
group by band
order by band
