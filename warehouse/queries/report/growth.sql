-- Today's pool, by when its tasks were stored, in at most 80 stretches of time.
with pool as (
    select
        kind, created_at,
        floor(79 * epoch(created_at - min(created_at) over ())
            / (1e-6 + epoch(max(created_at) over () - min(created_at) over ()))) as stretch
    from listed_tasks
    where status = 'admitted'
),
stretches as (
    select stretch, max(created_at) as "at" from pool group by stretch
),
added as (
    select stretch, kind, count(*) as tasks from pool group by all
)
select
    epoch_ms("at") as "at", kind,
    (sum(coalesce(tasks, 0)) over (partition by kind order by stretch))::bigint as tasks
from stretches
cross join (select distinct kind from pool)
left join added using (stretch, kind)
order by stretch, kind
