create view validations as
select
    validation, passed, reasons, pool, quarantined, newly_quarantined, released, created_at,
    validation = max(validation) over () as is_latest
from stored.validations;

-- Checks are stored just before their validation. Those without are from an interrupted run.
create view checks as
select
    validation, name, description, subject, severity, passed, closed_gate, rows, bad_rows,
    observed, error, offenders, created_at
from stored.checks
semi join stored.validations using (validation);

create view offenders as
select
    validation, name as check_name, subject, severity, unnest(offenders) as id,
    nullif(unnest(offender_tasks), '') as task_id, unnest(offender_reasons) as reason
from stored.checks
semi join stored.validations using (validation);

create view quarantine as
with events as (
    from stored.task_events
    qualify row_number() over (partition by task_id order by sequence desc) = 1
),
parked as (
    select task_id, status, reason, created_at
    from stored.parked_tasks
    anti join stored.tasks using (task_id)
    qualify row_number() over (partition by task_id order by sequence desc) = 1
)
select
    subject, id, task_id, 'gate' as quarantined_by, check_name, reason, accepted, validation,
    created_at
from stored.holds
union all by name
select 'tasks' as subject, task_id as id, task_id, 'hardening' as quarantined_by, reason, created_at
from events
where status = 'quarantined'
union all by name
select 'tasks' as subject, task_id as id, task_id, 'import' as quarantined_by, reason, created_at
from parked
where status = 'quarantined'
union all by name
select
    'overlays' as subject, overlay_id as id, task_id, 'witness' as quarantined_by, reason,
    created_at
from witnesses
where is_current and not holds;

create view rechecks as
select * exclude (sequence), sequence = max(sequence) over (partition by task_id) as is_latest
from stored.rechecks;
