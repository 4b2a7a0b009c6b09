-- Two commands may have recorded the same one at the same time.
create view exports as
select format, path, repo_ids, min(created_at) as created_at
from stored.exports
group by export_id, format, path, repo_ids;

create view purges as
select
    repo_id, repo_ids, origins, finished, checkpoints, copies,
    min(created_at) over (partition by repo_id) as created_at
from stored.purges
qualify sequence = max(sequence) over (partition by repo_id);
