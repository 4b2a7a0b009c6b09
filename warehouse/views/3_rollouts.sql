create view checkpoints as
from stored.checkpoints;

create view rollouts as
select r.* replace (decode(r.patch, 'replace') as patch), c.is_language_model
from stored.rollouts r
left join checkpoints c using (checkpoint);

create view steps as
select * exclude (created_at)
from stored.steps
semi join stored.rollouts using (rollout_id);

create view verdicts as
from stored.verdicts;

create view constraint_results as
from stored.constraint_results;

create view audits as
from stored.audits;

create view findings as
from stored.findings;

-- `success` is NULL, never false, when the rollout is ungraded or its grading was our fault.
create view graded_rollouts as
with latest as (
    from verdicts
    qualify row_number() over (partition by rollout_id, verifier_version order by attempt desc) = 1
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
parts as (
    select
        r.*, s.verifier_version, v.outcome, v.reason,
        case when r.overlay_id is null then true else c.met end as constraints_met,
        r.rollout_id in (select rollout_id from findings where kind = 'cheat') as cheated
    from rollouts r
    left join stored.task_states s on s.task_id = r.task_id
    left join latest v on v.rollout_id = r.rollout_id and v.verifier_version = s.verifier_version
    left join compliance c on c.rollout_id = r.rollout_id
)
select
    *,
    case
        when outcome in ('pass', 'fail') then outcome = 'pass' and constraints_met and not cheated
    end as success
from parts;
