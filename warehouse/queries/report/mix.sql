with pool as (
    select repo_id, kind, count(*) as tasks from listed_tasks where status = 'admitted' group by all
),
sizes as (
    select repo_id, row_number() over (order by sum(tasks) desc, repo_id) as place
    from pool
    group by repo_id
)
select
    if(place <= $most, repo_id, ((select count(*) from sizes) - $most) || ' more') as name, kind,
    sum(tasks)::bigint as tasks
from pool
join sizes using (repo_id)
group by least(place, $most + 1), name, kind
order by least(place, $most + 1), kind
