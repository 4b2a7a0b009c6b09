-- The Prefect servers that refreshes reported to, other than those that taskmill started.
select distinct regexp_extract(url, '^\w+://[^/]+') as server
from stored.run_events
where not regexp_matches(url, '^http://127\.0\.0\.1:')
order by all
