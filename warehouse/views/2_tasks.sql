create view stored.task_states as
with latest as (
    from stored.task_events
    qualify row_number() over (partition by task_id order by sequence desc) = 1
)
select
    task_id,
    coalesce(latest.status, t.status) as status,
    coalesce(latest.verifier_version, 1) as verifier_version
from stored.tasks t
left join latest using (task_id);

create view tasks as
select
    task_id, t.external_id, t.source, t.repo_id, t.environment_id, t.kind, s.status,
    -- Nothing is held out.
    'train' as split,
    v.statement,
    decode(t.reference_patch, 'replace') as reference_patch,
    v.fail_to_pass, v.pass_to_pass, verifier_version, t.operator, t.path, t.function, t.created_at
from stored.tasks t
join stored.task_states s using (task_id)
join stored.verifiers v using (task_id, verifier_version);

-- A verifier is stored just before its task, so one without a task is from an interrupted run.
create view verifiers as
from stored.verifiers
semi join stored.tasks using (task_id);

create view rejections as
from stored.rejections
-- One that was turned down only for want of an isolated sandbox may have been admitted since.
where candidate_id not in (select task_id from stored.tasks);

create view overlays as
select * replace (decode(witness_patch, 'replace') as witness_patch)
from stored.overlays;
