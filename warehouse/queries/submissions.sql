-- The rollouts of some tasks, as hardening sees them. The oldest checkpoint's come first.
with latest as (
    from stored.verdicts
    qualify row_number() over (partition by rollout_id, verifier_version order by attempt desc) = 1
),
ages as (
    select checkpoint, step, created_at,
        min(created_at) over (partition by coalesce(run, checkpoint)) as run_began
    from checkpoints
)
select
    a.task_id, a.rollout_id, a.checkpoint, by_model, r.patch, a.outcome, failed_tests, failed_cases,
    coalesce(v.cut_short, false) as cut_short,
    audited_by < $auditor_version and list_contains($checkpoints, a.checkpoint) as is_due,
    r.overlay_id in (select overlay_id from stored.overlays where agents_file is not null)
        as has_agents_file,
    is_right, is_reviewed, is_wrong, undecided
from stored.auditable a
join stored.rollouts r using (rollout_id)
join latest v using (rollout_id, verifier_version)
left join ages c on c.checkpoint = a.checkpoint
where a.task_id in (select unnest($task_ids::varchar[]))
order by run_began, c.step, c.created_at, r.group_id, r.group_index, a.rollout_id
