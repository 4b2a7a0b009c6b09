-- What may reach training: each task plain, and with each overlay. A folder goes by its `repo_id`.
with pool as (
    select
        task_id, t.verifier_version, t.kind,
        if(regexp_matches(t.source, '^(/|file:)'), t.repo_id, t.source) as source, t.repo_id,
        t.licence, d.solve_rate,
        case
            when d.mark is null or d.mark = 'too_few_rollouts' then 'unmeasured'
            when d.mark <> 'sometimes_solved' then d.mark
            when d.solve_rate < 1 / 3 then 'hard'
            when d.solve_rate <= 2 / 3 then 'medium'
            else 'easy'
        end as difficulty
    from tasks t
    left join difficulty d using (task_id)
    where t.status = 'admitted' and t.split = 'train'
)
select pool.*, null::varchar as overlay_id from pool
union all
select pool.*, o.overlay_id
from pool
join overlays o using (task_id)
where o.status = 'admitted' and o.split = 'train'
