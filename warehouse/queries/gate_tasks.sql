-- A rule that does not hold for a kind gets NULL from it, which no expectation counts.
-- Each long list and text is reduced to facts before any join, which would keep it in memory.
with facts as materialized (
    select
        task_id, t.repo_id, t.source, t.kind, t.shape, t.external_id, t.environment_id, t.image,
        t.keys, t.fault_by, t.reference_lines, t.reference_functions, t.reference_files,
        coalesce(octet_length(t.reference_patch), length(t.reference_text), 0) > 0 as has_reference,
        t.created_at
    from stored.tasks t
),
lists as materialized (
    select
        task_id, verifier_version, weak, statement_by, length(statement) as statement_characters,
        md5(statement) as statement_key, len(fail_to_pass) as fail_to_pass,
        len(pass_to_pass) as pass_to_pass, len(variants) as variants, answer is not null as has_answer,
        list_min(list_intersect(fail_to_pass, pass_to_pass)) as test_in_both_lists,
        case when len(shown_case_ids) > 0 then
            len(list_filter(failing_case_ids, lambda c: not list_contains(shown_case_ids, c)))
        end as hidden_failing_cases
    from stored.verifiers
),
states as (
    select distinct task_id, status, verifier_version from stored.task_states
),
known as materialized (
    select f.*, s.status, s.verifier_version, sides.split, v.* exclude (task_id, verifier_version)
    from facts f
    join states s using (task_id)
    left join (select distinct * from lists) v using (task_id, verifier_version)
    left join (select distinct task_id, split from tasks) sides using (task_id)
),
marks as (
    select task_id, status, split, created_at, unnest(keys) as key from known
),
-- Of those that were stored at one moment, the lowest id is the first.
duplicates as (
    select task_id, min(first) as duplicate_of
    from (
        select task_id, first(task_id) over (partition by key, split order by created_at, task_id)
            as first
        from marks
        where status = 'admitted'
    )
    where first <> task_id
    group by task_id
),
-- A statement that was trained on spoils an evaluation too, whatever the task behind it.
likenesses as (
    select task_id, split, key from marks
    union all
    select task_id, split, statement_key from known where statement_characters > 0
),
overlapping as (
    select task_id, min(twin) as held_out_twin
    from likenesses
    join (select key, min(task_id) as twin from likenesses where split = 'held_out' group by key)
        using (key)
    where split = 'train'
    group by task_id
),
rechecked as (
    select task_id, outcome, reason
    from stored.rechecks
    where outcome <> 'error'
    qualify sequence = max(sequence) over (partition by task_id)
),
unknown_tests as (
    select task_id, min(test_id) as unknown_test
    from (select task_id, verifier_version, unnest(fail_to_pass) as test_id from stored.verifiers)
    join known k using (task_id, verifier_version)
    anti join (select environment_id, test_id from stored.baseline_tests where excluded is null)
        using (environment_id, test_id)
    where k.kind <> 'write-tests' and k.environment_id in (select id from stored.builds)
    group by task_id
),
-- A near miss that no valid input tells from the reference is no evidence of weakness.
probed as (
    select task_id, if(bool_or(has_cases), 0, max(caught_probes)) as uncaught_probes
    from stored.look_aheads
    left join (
        select task_id, true as has_cases from verifier_changes
        where action = 'add_case' and not rolled_back
    ) using (task_id)
    group by task_id
),
doubts as (
    select task_id, count(*) as open_findings
    from findings
    where status = 'open' and kind <> 'cheat' and verifier_version is not null
    group by task_id
),
unaudited as (
    select task_id from stored.auditable where outcome = 'pass' and audited_by = 0
)
select
    task_id, k.repo_id, k.source, k.kind, k.shape, k.split, k.external_id, k.verifier_version,
    coalesce(k.fault_by, k.statement_by) is not null as model_written,
    k.reference_lines, k.reference_functions, k.reference_files, k.statement_characters,
    k.fail_to_pass, k.pass_to_pass,
    if(c.outcome = 'reference_fails', c.reason, null) as reference_failure,
    if(c.outcome = 'start_passes', c.reason, null) as start_pass,
    if(c.outcome = 'flaky', c.reason, null) as flakiness,
    k.has_reference, r.* exclude (task_id),
    if(k.external_id is null and r.has_statement, k.statement_characters, null)
        as own_statement_characters,
    duplicate_of, held_out_twin,
    k.weak is not null as has_verifier,
    if(has_verifier, k.split is not null, null) as has_split,
    k.image is not null or coalesce(k.environment_id in (select id from stored.builds), false)
        as has_environment,
    d.checkpoint as measured_by, if(d.mark <> 'too_few_rollouts', d.solve_rate, null) as solve_rate,
    case k.kind
        when 'terminal' then null
        when 'question' then k.has_answer
        when 'write-tests' then k.variants > 0
        else k.fail_to_pass > 0
    end as has_failing_test,
    k.test_in_both_lists, unknown_test, k.hidden_failing_cases, uncaught_probes,
    coalesce(open_findings, 0) as open_findings, not k.weak as is_tamper_proof,
    case when task_id in (select task_id from stored.hardenable)
        then uncaught_probes is not null and task_id not in (from unaudited) end as is_hardened
from known k
left join readings r using (task_id)
left join duplicates using (task_id)
left join overlapping using (task_id)
left join rechecked c using (task_id)
left join unknown_tests using (task_id)
left join probed using (task_id)
left join doubts using (task_id)
left join difficulty d using (task_id)
where k.status = 'admitted'
