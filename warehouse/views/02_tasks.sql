create view stored.task_states as
with latest as (
    from stored.task_events
    qualify row_number() over (partition by task_id order by sequence desc) = 1
)
select
    task_id,
    coalesce(latest.status, t.status) as own_status,  -- whatever the gate says
    if(own_status = 'admitted' and held.task_id is not null, 'quarantined', own_status) as status,
    case when latest.status <> 'admitted' then latest.reason else held.reason end as status_reason,
    own_status = 'admitted' and coalesce(held.may_harden, true) as may_harden,
    coalesce(latest.verifier_version, 1) as verifier_version
from stored.tasks t
left join latest using (task_id)
left join stored.held_tasks held using (task_id);

create view tasks as
with runnable as (
    select
        task_id, t.external_id, t.source, t.repo_id,
        coalesce(e.base_id, e.environment_id) as environment_id, t.kind, t.shape, s.status,
        s.status_reason, v.statement, decode(t.reference_patch, 'replace') as reference_patch,
        t.reference_text, v.fail_to_pass, v.pass_to_pass, verifier_version,
        v.weak as weak_verifier, t.operator, t.sites[1].path as path,
        t.sites[1].function as function, t.sites, t.reference_lines, t.reference_functions,
        t.reference_files, t.preconditions, e.commit,
        case when e.base_id is not null then e.environment_id end as revision_id,
        coalesce(t.image, e.image) as image,
        coalesce(t.image_digest, e.image_digest) as image_digest,
        e.licence, coalesce(t.fault_by, v.statement_by) is not null as model_written,
        t.fault_by, v.statement_by, t.created_at
    from stored.tasks t
    join stored.task_states s using (task_id)
    join stored.verifiers v using (task_id, verifier_version)
    left join stored.environments e using (environment_id)
),
parked as (
    select
        task_id, external_id, source, repo_id, kind,
        case when kind in ('history', 'repair') then 'imported_' || kind else kind end as shape,
        status, reason as status_reason, statement,
        decode(reference_patch, 'replace') as reference_patch,
        fail_to_pass, pass_to_pass, preconditions, false as model_written, created_at
    from stored.parked_tasks
    anti join stored.tasks using (task_id)
    qualify row_number() over (partition by task_id order by sequence desc) = 1
),
sides as (
    select unit, arg_max(split, sequence) as split from stored.split_events group by unit
),
listed as (
    select task_id
    from (
        select
            task_id,
            -- The last is the repository's name in its source, which may not be its package's.
            unnest([
                task_id, external_id, repo_id, source,
                regexp_replace(
                    regexp_extract(source, '/([^/@]+?)(\.git)?(@[^@]*)?$', 1), '[-_.]+', '-', 'g'
                )
            ]) as name
        from (
            select task_id, external_id, repo_id, source from stored.tasks
            union all
            select task_id, external_id, repo_id, source from stored.parked_tasks
        )
    )
    where lower(name) in (select name from stored.exclusions)
),
barred as (
    from listed
    union
    select duplicate_of from stored.parked_tasks semi join listed using (task_id)
)
select
    t.* exclude (created_at),
    case when x.task_id is not null then 'held_out' else sides.split end as split,
    x.task_id is not null as never_train, t.created_at
from (from runnable union all by name from parked) t
left join barred x on x.task_id = t.task_id
left join sides
    on sides.unit = case when t.kind = 'function' then lower(t.external_id) else t.repo_id end;

-- A verifier is stored just before its task or its event. One without is from an interrupted run.
create view stored.versions as
with known as (
    select task_id, 1 as verifier_version from stored.tasks
    union select task_id, verifier_version from stored.task_events
),
lineages as (
    select task_id, list_append(v.ancestors, verifier_version) as lineage
    from stored.task_states
    join stored.verifiers v using (task_id, verifier_version)
)
select v.*, not list_contains(lineage, v.verifier_version) as rolled_back
from stored.verifiers v
semi join known using (task_id, verifier_version)
join lineages using (task_id);

create view verifiers as
select
    * exclude (variants, assets, test_patch, amendments),
    [decode(v, 'replace') for v in variants] as variants, decode(test_patch, 'replace') as test_patch
from stored.versions;

create view verifier_changes as
select
    task_id, verifier_version, parent_version, round, rolled_back,
    generate_subscripts(amendments, 1) as position, unnest(amendments, recursive := true)
from stored.versions;

create view reference_sizes as
select
    kind, shape, count(*) as tasks,
    median(reference_lines) as median_lines, max(reference_lines) as max_lines,
    avg(reference_functions) as mean_functions, avg(reference_files) as mean_files,
    count(*) filter (reference_functions > 1) as several_functions,
    count(*) filter (reference_files > 1) as several_files
from tasks
where status = 'admitted'
group by all
order by all;

create view rejections as
from stored.rejections
-- One that was turned down only for want of an isolated sandbox may have been admitted since.
where candidate_id not in (select task_id from stored.tasks);

-- The outcome is NULL for a reply that an interrupted run did not get to use.
create view writings as
select
    w.* replace (coalesce(w.task_id, made.task_id) as task_id),
    case
        when w.purpose in ('inputs', 'ranking') then 'read'
        when made.task_id is not null or v.statement_by = w.checkpoint then 'admitted'
        when v.task_id is not null then 'template_kept'
        else r.reason
    end as outcome,
    r.detail
from stored.writings w
left join stored.tasks made using (writing_id)
left join stored.rejections r on r.candidate_id = w.writing_id
left join verifiers v on v.task_id = w.task_id and v.verifier_version = 1;

create view bad_rows as
from stored.bad_rows;
