select
    repo_id, any_value(licence) as licence,
    count(*) as tasks,
    count(*) filter (split = 'held_out') as held_out,
    string_agg(distinct kind, ', ' order by kind) as kinds,
    count(*) filter (task_id in (select task_id from overlays where status = 'admitted')) as overlaid,
    count(*) filter (verifier_version > 1) as hardened
from tasks
where status = 'admitted'
group by all
order by all
