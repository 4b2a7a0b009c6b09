-- The last validation's bad rows, and the quarantined rows that it does not name. They take turns
-- by check, so that the first of each are kept if there is no room for all.
create temp table listed_offenders as
with latest as (
    from checks where validation = (select max(validation) from validations)
),
named as (
    select
        c.description as "check", o.check_name, o.subject, o.id, o.task_id, o.reason,
        if(c.passed, 'tolerated', o.severity) as severity
    from offenders o
    join latest c on c.validation = o.validation and c.name = o.check_name
),
others as (
    select
        coalesce(c.description, q.check_name, 'Quarantined by ' || quarantined_by) as "check",
        q.check_name, q.subject, q.id, q.task_id, q.reason, 'error' as severity
    from quarantine q
    anti join named using (check_name, id)
    left join latest c on c.name = q.check_name
),
kept_out as (
    select if(subject = 'verifiers', 'tasks', subject) as row_kind, id, min(created_at) as since
    from quarantine
    group by all
)
select
    o.*, k.since is not null as quarantined,
    coalesce(k.since > $since::timestamptz, false) as newly_quarantined,
    row_number() over (partition by "check" order by o.id) as turn,
    list_position(['error', 'warning', 'tolerated'], severity) as gravity
from (from named union all by name from others) o
left join kept_out k on k.id = o.id and k.row_kind = if(o.subject = 'verifiers', 'tasks', o.subject)
