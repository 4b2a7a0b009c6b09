-- What is the pool made of, by repository and shape?
select
    repo_id, shape, split, count(*) as tasks, count(*) / sum(count(*)) over () as share,
    count(*) filter (verifier_version > 1) as hardened,
    median(reference_lines) as median_reference_lines
from tasks
where status = 'admitted'
group by repo_id, shape, split
order by tasks desc, repo_id, shape, split;
