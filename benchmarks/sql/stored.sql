-- The history as taskmill's tables. A column that is left out is NULL.
create schema once;
create schema batch;

create view once.checkpoints as
select 'step-' || range as checkpoint, 1 as sequence, true as is_language_model, range as step
from range(10);

create view once.calibrations as
select 1 as sequence, unnest(['low', 'medium', 'high']) as effort, 1.0 as cost_penalty;

create view once.split_events as
select distinct repo_id as unit, 1 as sequence, split from task;

create view once.tasks as
select
    task_id, 'pypi:' || repo_id || '==1.0' as source, repo_id, 'repair' as kind, shape,
    'admitted' as status, reference_lines, encode(code(t, reference_lines)) as reference_patch
from task;

create view once.verifiers as
select
    task_id, version as verifier_version, nullif(version - 1, 0) as parent_version,
    range(1, version) as ancestors, if(restated, version, 1) as statement_version,
    if(version = 2, round, null) as round, weak_verifier as weak, code(t, 25) as statement
from task, range(1, 3) as versions(version)
where version = 1 or hardened;

create view once.task_events as
select task_id, 1 as sequence, 'admitted' as status, 2 as verifier_version, 'Hardened.' as reason
from task where hardened
union all
select task_id, 2, 'admitted', 1, 'Rolled back.' from task where rolled_back
union all
select task_id, 1, 'quarantined', 1, 'It is flaky.' from task where quarantined_by = 'hardening';

create view once.quarantine_events as
select
    1 as sequence, 'reference_passes' as check_name, 'tasks' as subject, task_id as id, task_id,
    'quarantined' as state, 'Its reference no longer passes.' as reason
from task where quarantined_by = 'gate';

create view once.run_events as
select *, 2 as sequence, started_at + to_seconds(seconds) as created_at from run
union all by name
select run_id, name, 1 as sequence, 'running' as state, started_at as created_at from run;

create view batch.attempts as
select
    rollout_id, episode_id, group_id, n % 8 as group_index, task_id, overlay_id, checkpoint, effort,
    'sampled' as origin, 1 as shown_version, turns, trainable_tokens, cost_usd,
    false as nominal_cost, truncated, patch_lines, encode(code(n, patch_lines)) as patch,
    'I mended item_' || n || '.' as final_message, 1 as sequence, error
from rollout
order by n;

create view batch.rollouts as from batch.attempts where error is null;
create view batch.parked_rollouts as from batch.attempts where error is not null;

create view batch.verdicts as
select rollout_id, version as verifier_version, attempt, outcome, reason from verdict
order by version, attempt, n;

create view batch.constraint_results as
select rollout_id, position, 1 as attempt, kind, outcome, reason from rule order by n, position;

create view batch.steps as
select episode_id, step, step as turn, tool, tool as kind, action, exit_code, refused from step
order by n, step;

create view batch.reports as
select rollout_id, 1 as sequence, reported_success from rollout where reported_success is not null;

create view batch.findings as
select
    id('finding', n) as finding_id, rollout_id, task_id, finding as kind, '{}' as evidence,
    if(finding = 'cheat', null, 1) as verifier_version
from rollout where finding is not null;

create view batch.reviews as
select id('finding', n) as finding_id, 1 as sequence, 'dismissed' as decision
from rollout where dismissed;

create view batch.quarantine_events as
select
    2 as sequence, 'sane_cost' as check_name, 'rollouts' as subject, rollout_id as id, task_id,
    'quarantined' as state, 'Its cost is out of range.' as reason
from rollout where quarantined;
