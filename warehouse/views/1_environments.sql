-- Each source with the environment that it means now.
create view sources as
select s.source, environment_id, e.repo_id, e.licence, s.commit, s.created_at
from stored.source_events s
join stored.environments e using (environment_id)
qualify row_number() over (partition by s.source order by s.sequence desc) = 1;

-- In these two, `environment_id` may be a revision's id.
create view baseline_tests as
select environment_id, test_id, excluded is null as stable, excluded, detail, seconds
from stored.baseline_tests;

create view cases as
select environment_id, case_id, origin, test_id, code, expected
from stored.cases;

create view environments as
select
    e.environment_id,
    (select arg_min(s.source, s.created_at) from stored.source_events s
     where s.environment_id = e.environment_id) as source,
    e.repo_id, e.version, e.licence, e.python, e.lock, e.packages, e.test_command,
    (select count(*) from baseline_tests t
     where t.environment_id = e.environment_id and t.stable) as stable_tests,
    (select count(*) from baseline_tests t
     where t.environment_id = e.environment_id and not t.stable) as excluded_tests,
    (select count(*) from cases c
     where c.environment_id = e.environment_id and c.origin = 'recorded') as recorded_cases,
    e.created_at
from stored.environments e
where e.base_id is null;

create view revisions as
select environment_id as revision_id, base_id as environment_id, repo_id, commit, created_at
from stored.environments
where base_id is not null;
