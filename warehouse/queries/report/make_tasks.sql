-- A short row for every task. `place` is the order of the list, and that in which details are kept.
create temp table listed_tasks as
with tried as (
    select task_id, count(*) as rollouts, max(created_at) as tried_at
    from stored.attempts
    group by task_id
),
failing as (
    select
        task_id, count(distinct "check") as failed_checks, min(turn) as turn,
        bool_or(severity = 'error') as is_grave,
        bool_or(newly_quarantined and subject in ('tasks', 'verifiers')) as newly_quarantined
    from listed_offenders
    where severity <> 'tolerated'
    group by task_id
),
found as (
    select task_id, count(*) as findings, min(place) as turn
    from listed_findings
    where stands
    group by task_id
),
versions as (
    select task_id, max(created_at) as hardened_at
    from stored.verifiers
    where verifier_version > 1
    group by task_id
),
-- The gate reports a task that is stored twice, and the report must be there to say so.
short as (
    select distinct on (task_id)
        task_id, external_id, repo_id, kind, status, split, path, verifier_version, weak_verifier,
        left(regexp_extract(statement, '^[\s#]*([^\r\n]*)', 1), 600) as title, created_at
    from tasks
)
select
    short.*, d.solve_rate, coalesce(d.mark, 'unmeasured') as difficulty,
    coalesce(tried.rollouts, 0) as rollouts, coalesce(failed_checks, 0) as failed_checks,
    coalesce(findings, 0) as findings,
    coalesce(short.created_at > $since::timestamptz, false) as is_new,
    coalesce(tried_at > $since::timestamptz, false) as new_rollouts,
    coalesce(hardened_at > $since::timestamptz, false) as new_verifier,
    coalesce(newly_quarantined, false) as newly_quarantined,
    coalesce(failing.failed_checks, found.findings) is not null as is_notable,
    row_number() over (
        order by
            coalesce(is_grave, false) or found.findings is not null desc,
            least(failing.turn, found.turn), tried_at is null, hardened_at is null, is_new desc,
            repo_id, path, title, task_id
    ) as place
from short
left join tried using (task_id)
left join failing using (task_id)
left join found using (task_id)
left join versions using (task_id)
left join difficulty d using (task_id)
