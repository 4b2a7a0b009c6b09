-- The moments that the store can be compared with, newest first, and when it was last added to.
with gated as (
    from runs where ended_at is not null and gate_passed is not null
    order by ended_at desc
    limit 2
),
first_run as (
    from runs where state <> 'skipped' order by started_at limit 1
),
stamps as (
    select created_at from stored.tasks
    union all select created_at from stored.parked_tasks
    union all select created_at from stored.task_events
    union all select created_at from stored.overlays
    union all select created_at from stored.attempts
    union all select created_at from stored.findings
    union all select created_at from stored.reviews
    union all select created_at from stored.validations
)
select
    (select list({'name': name, 'at': ended_at} order by ended_at desc) from gated) as run_ends,
    (select {'name': name, 'at': started_at} from first_run) as first_run,
    (select count(*) from runs where state = 'running' and started_at > all (
        select ended_at from gated
    )) > 0 as is_running,
    (select max_by({'name': validation::varchar, 'at': created_at}, validation, 2) from validations)
        as validations,
    (select max(created_at) from stamps) as added_at
