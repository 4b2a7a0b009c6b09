select
    repo_id, shape, split, count(*) as tasks, count(*) / sum(count(*)) over (),
    count(*) filter (verifier_version > 1), median(reference_lines)
from 'tasks.parquet'
where status = 'admitted'
group by repo_id, shape, split
order by tasks desc, repo_id, shape, split
