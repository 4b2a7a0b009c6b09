-- The tasks that can be rechecked, the longest unchecked first. Admission was a task's first check.
with past as (
    select
        task_id, max(created_at) as checked_at,
        arg_max(outcome, sequence) filter (outcome <> 'error') as outcome
    from stored.rechecks
    group by task_id
),
faults as (
    select task_id, max(v.created_at) as met_at
    from stored.verdicts v
    join stored.rollouts using (rollout_id)
    where v.outcome = 'error'
    group by task_id
)
select
    task_id, coalesce(b.environment_id, t.image, '') as environment, s.verifier_version,
    coalesce(p.outcome, 'holds') as outcome, p.checked_at is not null as was_rechecked,
    epoch(coalesce(p.checked_at, t.created_at)) as checked_at,
    coalesce(met_at > coalesce(p.checked_at, t.created_at), false) as met_fault
from stored.tasks t
join stored.task_states s using (task_id)
left join stored.builds b on b.id = t.environment_id
left join past p using (task_id)
left join faults using (task_id)
where s.own_status = 'admitted' and (b.id is not null or t.image is not null)
    and (task_id, s.verifier_version) in (select (task_id, verifier_version) from stored.verifiers)
order by checked_at, task_id
