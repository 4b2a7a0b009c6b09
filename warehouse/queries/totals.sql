with groups as (
    select bool_or(success) and not bool_and(success) as mixed from graded_rollouts group by group_id
)
select
    (select count(*) from tasks where status = 'admitted') as tasks,
    (select count(distinct environment_id) from tasks where status = 'admitted') as environments,
    (select count(distinct repo_id) from tasks where status = 'admitted') as repositories,
    (select count(*) from overlays) as overlays,
    (select count(*) from rollouts) as rollouts,
    (select count(*) from verdicts) as verdicts,
    (select count(*) from groups) as groups,
    (select count(*) from groups where mixed) as mixed_groups,
    (select count(*) from audits) as audited,
    (select count(*) from audits where same_as_reference) as same_as_reference,
    (select count(*) from findings where kind = 'false_positive') as false_positives,
    (select count(*) from findings where kind = 'undecided') as undecided,
    (select count(distinct rollout_id) from findings where kind = 'cheat') as cheats,
    (select count(*) from tasks where verifier_version > 1) as hardened_tasks
