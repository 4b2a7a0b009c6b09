-- Each source with the environment that it means now.
create view sources as
select source, environment_id, created_at
from stored.source_events
qualify row_number() over (partition by source order by sequence desc) = 1;

create view baseline_tests as
select environment_id, test_id, excluded is null as stable, excluded, seconds
from stored.baseline_tests;

create view cases as
select environment_id, case_id, origin, test_id, code, expected
from stored.cases;

create view environments as
select
    e.environment_id,
    (select arg_min(s.source, s.created_at) from stored.source_events s
     where s.environment_id = e.environment_id) as source,
    e.repo_id, e.version, e.python, e.lock, e.packages,
    (select count(*) from baseline_tests t
     where t.environment_id = e.environment_id and t.stable) as stable_tests,
    (select count(*) from baseline_tests t
     where t.environment_id = e.environment_id and not t.stable) as excluded_tests,
    (select count(*) from cases c
     where c.environment_id = e.environment_id and c.origin = 'recorded') as recorded_cases,
    e.created_at
from stored.environments e;
