create view checkpoints as
select
    * exclude (sequence, created_at),
    min(created_at) over (partition by checkpoint) as created_at
from stored.checkpoints
qualify sequence = max(sequence) over (partition by checkpoint);

-- Each rollout once: as it can be graded, or else as it was last parked.
create view stored.attempts as
with every as (
    from stored.rollouts
    union all by name
    select * exclude (sequence, solution, completion, prompt, system_prompt)
    from stored.parked_rollouts
    anti join stored.rollouts using (rollout_id)
    qualify sequence = max(sequence) over (partition by rollout_id)
)
from every
where rollout_id not in (
    select replaces from stored.rollouts where replaces is not null
    union all
    select replaces from stored.parked_rollouts where replaces is not null
);

create view rollouts as
with reported as (
    select rollout_id, arg_max(reported_success, sequence) as reported_success
    from stored.reports
    group by rollout_id
)
select
    r.* exclude (episode_id, replaces, ruling, ruling_reason, patch, "group"),
    r."group" as group_name,
    decode(r.patch, 'replace') as patch, reported_success, c.is_language_model
from stored.attempts r
left join reported using (rollout_id)
left join checkpoints c using (checkpoint);

create view verdicts as
from stored.verdicts;

-- Few are tried again. So here and for verdicts, an anti join with those finds the last attempt in
-- far less memory than a window, whose state DuckDB cannot spill.
create view constraint_results as
from stored.constraint_results c
anti join (from stored.constraint_results where attempt > 1) later
    on later.rollout_id = c.rollout_id and later.position = c.position and later.attempt > c.attempt;

create view audits as
from stored.audits;

create view reviews as
from stored.reviews;

create view stored.decisions as
from stored.reviews
qualify row_number() over (partition by finding_id order by sequence desc) = 1;

-- Those of the steps have no verifier version, and count once a user has confirmed them.
create view stored.cheaters as
select rollout_id
from stored.findings f
left join stored.decisions d using (finding_id)
where coalesce(d.decision = 'confirmed', f.kind = 'cheat')
    and (f.kind = 'cheat' or f.verifier_version is null);

-- `success` is NULL, never false, when the rollout is ungraded or the fault was not the policy's.
-- An `outdated` one saw another statement than the task has now, and is not graded against it.
create view graded_rollouts as
with latest as (
    from verdicts v
    anti join (from verdicts where attempt > 1) later
        on later.rollout_id = v.rollout_id and later.verifier_version = v.verifier_version
        and later.attempt > v.attempt
),
compliance as (
    select
        rollout_id,
        case
            when bool_or(outcome = 'fail') then false
            when not bool_or(outcome = 'error') then true
        end as met
    from constraint_results
    group by rollout_id
),
restated as (
    select task_id, verifier_version, statement_version
    from stored.verifiers
    where statement_version > 1
),
parts as (
    select
        r.*, s.verifier_version,
        case when r.error is null then v.outcome else 'error' end as outcome,
        coalesce(r.error, v.reason) as reason,
        case when r.overlay_id is null then true else c.met end as constraints_met,
        r.rollout_id in (from stored.cheaters) as cheated,
        r.rollout_id in (from stored.held_rollouts) as quarantined,
        coalesce(shown.statement_version, 1) <> coalesce(own.statement_version, 1) as outdated
    from rollouts r
    left join stored.task_states s on s.task_id = r.task_id
    left join restated own on own.task_id = r.task_id and own.verifier_version = s.verifier_version
    left join restated shown
        on shown.task_id = r.task_id and shown.verifier_version = r.shown_version
    left join latest v on v.rollout_id = r.rollout_id and v.verifier_version = s.verifier_version
    left join compliance c on c.rollout_id = r.rollout_id
)
select
    *,
    case
        when outcome in ('pass', 'fail') then outcome = 'pass' and constraints_met and not cheated
    end as success
from parts;
