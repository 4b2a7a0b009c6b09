select count(*) as functions
from (
    select repo_id, site
    from (select repo_id, unnest(sites) as site from tasks where revision_id is null)
    group by all
    having count(*) >= $cap
)
