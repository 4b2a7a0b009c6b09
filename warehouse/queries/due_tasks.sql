-- Those with rollouts to audit come first, since their rewards are already in use.
with sampled as (
    select
        task_id, bool_or(by_model) as by_model,
        bool_or(audited_by < $auditor_version and list_contains($checkpoints, checkpoint)) as has_due
    from stored.auditable
    group by task_id
)
select
    task_id, has_foreign_code or coalesce(by_model, false) as needs_isolation,
    has_due is not null as is_sampled, coalesce(has_due, false) as has_due,
    task_id not in (select task_id from look_aheads where auditor_version = $auditor_version)
        as looks_ahead
from stored.hardenable
left join sampled using (task_id)
where has_due or looks_ahead
order by has_due desc nulls last, task_id
