select state, count(*) as runs, arg_max(name, started_at) as last
from runs
where started_at >= $since
group by state
order by state
