with groups as (
    select bool_or(success) and not bool_and(success) as mixed from graded_rollouts group by group_id
),
standing as (
    from findings where status not in ('dismissed', 'withdrawn')
)
select
    (select count(*) from tasks where status = 'admitted') as tasks,
    (select count(distinct environment_id) from tasks where status = 'admitted') as environments,
    (select count(distinct repo_id) from tasks where status = 'admitted') as repositories,
    (select count(*) from overlays where status = 'admitted') as overlays,
    (select count(*) from rollouts) as rollouts,
    (select count(*) from verdicts) as verdicts,
    (select count(*) from groups) as groups,
    (select count(*) from groups where mixed) as mixed_groups,
    (select count(distinct rollout_id) from audits) as audited,
    (select count(distinct rollout_id) from audits where same_as_reference) as same_as_reference,
    (select count(*) from standing where kind = 'false_positive') as false_positives,
    (select count(*) from standing where kind = 'false_negative') as false_negatives,
    (select count(*) from findings where kind = 'undecided' and status = 'open') as undecided,
    (select count(distinct rollout_id) from stored.cheaters) as cheats,
    (select count(*) from tasks where verifier_version > 1) as hardened_tasks
