select
    repo_id, source,
    count(*) as tasks,
    count(*) filter (kind = 'repair') as repair,
    count(*) filter (kind = 'implement') as implement,
    count(*) filter (task_id in (select task_id from overlays)) as overlaid,
    count(*) filter (verifier_version > 1) as hardened
from tasks
where status = 'admitted'
group by all
order by all
