-- Each source with the environment that it means now.
create view sources as
select s.source, environment_id, e.repo_id, e.licence, s.commit, s.created_at
from stored.source_events s
join stored.environments e using (environment_id)
qualify row_number() over (partition by s.source order by s.sequence desc) = 1;

-- What a stored environment id stands for: a build, or a revision on one.
create view stored.builds as
select
    environment_id as id, coalesce(base_id, environment_id) as environment_id,
    case when base_id is not null then environment_id end as revision_id
from stored.environments;

create view baseline_tests as
select b.environment_id, revision_id, test_id, excluded is null as stable, excluded, detail, seconds
from stored.baseline_tests t
join stored.builds b on b.id = t.environment_id;

create view cases as
select b.environment_id, revision_id, case_id, origin, test_id, code, expected
from stored.cases c
join stored.builds b on b.id = c.environment_id;

create view environments as
select
    e.environment_id,
    (select arg_min(s.source, s.created_at) from stored.source_events s
     where s.environment_id = e.environment_id) as source,
    e.repo_id, e.version, e.licence, e.python, e.lock, e.packages, e.test_command,
    e.build_command, e.image, e.image_digest,
    (select count(*) from stored.baseline_tests t
     where t.environment_id = e.environment_id and t.excluded is null) as stable_tests,
    (select count(t.excluded) from stored.baseline_tests t
     where t.environment_id = e.environment_id) as excluded_tests,
    (select count(*) from stored.cases c
     where c.environment_id = e.environment_id and c.origin = 'recorded') as recorded_cases,
    e.created_at
from stored.environments e
where e.base_id is null;

create view revisions as
select environment_id as revision_id, base_id as environment_id, repo_id, commit, created_at
from stored.environments
where base_id is not null;
