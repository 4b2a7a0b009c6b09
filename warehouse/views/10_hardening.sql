-- A difference is `mended` while the current verifier has a case that shows it.
create view findings as
with judged as (
    from stored.judgements
    qualify row_number() over (partition by finding_id order by created_at desc) = 1
),
versions as (
    select
        task_id, verifier_version, parent_version, rolled_back, case_ids,
        (test_patch, len(fail_to_pass), len(pass_to_pass), statement_version) as checks
    from stored.versions
    semi join stored.findings using (task_id)
)
select
    f.* replace (coalesce(r.task_id, f.task_id) as task_id), r.checkpoint,
    case
        when d.decision is not null then d.decision
        when list_has_any(f.case_ids, own.case_ids) then 'mended'
        when f.mended_in is null then 'open'
        when f.kind = 'false_negative' and (not made.rolled_back or own.checks = made.checks)
            and (own.checks <> before.checks or s.own_status = 'quarantined') then 'mended'
        else 'withdrawn'
    end as status,
    d.note, j.judge, j.score as judge_score, j.reason as judge_reason,
    case when j.judge is not null then 'model-labelled' end as judge_label
from stored.findings f
left join stored.attempts r using (rollout_id)
left join stored.decisions d using (finding_id)
left join judged j using (finding_id)
left join stored.task_states s on s.task_id = f.task_id
left join versions own on own.task_id = f.task_id and own.verifier_version = s.verifier_version
left join versions made on made.task_id = f.task_id and made.verifier_version = f.mended_in
left join versions before
    on before.task_id = f.task_id and before.verifier_version = made.parent_version
where f.mended_in is null or made.task_id is not null;

create view flipped_verdicts as
with settled as not materialized (
    from stored.verdicts v
    anti join (from stored.verdicts where attempt > 1 and outcome <> 'error') later
        on later.rollout_id = v.rollout_id and later.verifier_version = v.verifier_version
        and later.attempt > v.attempt
    where v.outcome <> 'error'
)
select
    r.rollout_id, r.task_id, r.checkpoint, v.round, v.parent_version, v.verifier_version,
    before.outcome as outcome_before, after.outcome as outcome_after, after.reason, v.rolled_back
from settled after
join stored.rollouts r using (rollout_id)
join stored.versions v on v.task_id = r.task_id and v.verifier_version = after.verifier_version
join settled before on before.rollout_id = r.rollout_id and before.verifier_version = v.parent_version
where before.outcome <> after.outcome and after.verifier_version > 1;

create view look_aheads as
from stored.look_aheads;

-- Of the verdicts that a checkpoint had when a round began, those that the round found wrong.
create view error_rates as
with standings as (
    select round, unnest(standings, recursive := true) from stored.rounds
),
audited as (
    select round, checkpoint, count(*) as audited
    from stored.audits
    join stored.rollouts using (rollout_id)
    group by all
),
found as (
    select
        round, checkpoint,
        count(*) filter (
            kind = 'false_positive' or (kind = 'undecided' and status = 'confirmed' and case_ids <> [])
        ) as false_positives,
        count(*) filter (kind = 'false_negative') as false_negatives,
        count(*) filter (status = 'open') as undecided
    from findings
    where status not in ('dismissed', 'withdrawn')
    group by all
)
select
    round, checkpoint, passes, failures, coalesce(audited, 0) as audited,
    coalesce(false_positives, 0) as false_positives, coalesce(false_negatives, 0) as false_negatives,
    coalesce(undecided, 0) as undecided,
    case when audited > 0 then coalesce(false_positives, 0) / nullif(passes, 0) end
        as false_positive_rate,
    case when audited > 0 then coalesce(false_negatives, 0) / nullif(failures, 0) end
        as false_negative_rate
from standings
left join audited using (round, checkpoint)
left join found using (round, checkpoint)
order by round, checkpoint;

create view rounds as
select
    round,
    (select count(*) from stored.look_aheads l where l.round = r.round) as looked_ahead,
    (select count(*) from stored.audits a where a.round = r.round) as audited,
    (select count(*) from findings f where f.round = r.round) as findings,
    (select count(*) from stored.versions v where v.round = r.round) as new_versions,
    (select count(*) from flipped_verdicts f where f.round = r.round) as flipped_verdicts,
    created_at
from stored.rounds r
order by round;

-- Hardening runs a Python library and its pytest tests, and the submission must be a patch to it.
create view stored.hardenable as
select task_id, t.external_id is not null or t.fault_by is not null as has_foreign_code
from stored.tasks t
join stored.task_states s using (task_id)
join stored.environments e using (environment_id)
where s.may_harden and e.test_command is null
    and t.kind in ('repair', 'implement', 'history', 'function');

-- `audited_by` is the version of the auditor that has seen the rollout with this outcome. It is
-- infinite once a user or a counterexample has settled the matter.
create view stored.auditable as
with audited as (
    from stored.audits
    qualify row_number() over (partition by rollout_id order by round desc) = 1
),
known as (
    select
        rollout_id,
        bool_or(if(kind = 'false_negative', status = 'confirmed', status = 'dismissed')) as cleared,
        bool_or(if(kind = 'false_negative', status = 'dismissed', status in ('mended', 'confirmed')))
            as refuted,
        min(evidence ->> 'code') filter (status = 'open') as undecided
    from main.findings
    where round is not null
    group by rollout_id
),
spared as (
    select rollout_id
    from stored.verdicts
    join stored.rollouts using (rollout_id)
    join stored.versions using (task_id, verifier_version)
    where outcome = 'fail' and rolled_back
)
select
    g.rollout_id, g.task_id, g.checkpoint, g.is_language_model is not false as by_model, g.outcome,
    g.verifier_version,
    case
        when cleared or refuted then 'infinity'::double
        when outcome_after = g.outcome then auditor_version
        else 0
    end as audited_by,
    (coalesce(cleared, false) or g.rollout_id in (from spared)) and refuted is not true as is_right,
    coalesce(cleared and not refuted, false) as is_reviewed,
    coalesce(refuted, false) as is_wrong, undecided
from graded_rollouts g
left join audited using (rollout_id)
left join known using (rollout_id)
where g.outcome in ('pass', 'fail') and (g.outcome = 'pass' or not g.cheated)
    and g.rollout_id in (select rollout_id from stored.rollouts where ruling is null);
