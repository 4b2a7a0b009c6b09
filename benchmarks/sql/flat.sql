-- The history as an analyst would keep it: one wide file for each grain, with nothing left to join
-- or to resolve. None of this goes through taskmill's views.
create schema flat;

create view settled as
select
    *,
    case
        when error is not null then 'error'
        when ungraded or restated then null
        when verifier_version = 2 then second_outcome
        when erred and not retried then 'error'
        else first_outcome
    end as current_outcome,
    case when current_outcome <> 'error' then
        current_outcome = 'pass' and not (overlaid and 'fail' in (first_rule, second_rule))
        and (finding is distinct from 'cheat' or dismissed)
    end as success
from rollout;

create view flat.rollouts as
select
    rollout_id, group_id, task_id, overlay_id, checkpoint, effort, turns, trainable_tokens, cost_usd,
    false as nominal_cost, truncated, patch_lines, code(n, patch_lines) as patch, error,
    reported_success, verifier_version, current_outcome as outcome,
    coalesce(error, why(current_outcome, n)) as reason, success, quarantined, restated as outdated,
    if(dismissed, null, finding) as finding, repo_id, shape, split, status, weak_verifier,
    reference_lines
from settled
order by n;

create view flat.steps as
select rollout_id, checkpoint, task_id, success, s.step, tool, action, exit_code, refused
from step s
join (select n, success from settled) using (n)
order by n, s.step;

create view flat.constraints as
select rollout_id, checkpoint, position, kind, outcome, reason, current_outcome as verdict
from rule
join (select n, current_outcome from settled) using (n)
order by n, position;

create view flat.verdicts as
select
    rollout_id, task_id, checkpoint, version as verifier_version, attempt, outcome, reason,
    if(version = 2, round, null) as round, version = 2 and rolled_back as rolled_back,
    if(version = 2 and (retried or not erred), first_outcome, null) as parent_outcome
from verdict
order by version, attempt, n;

create view flat.tasks as
select
    task_id, repo_id, shape, split, status, verifier_version, reference_lines, quarantined_by,
    code(t, 25) as statement, if(quarantined_by = 'gate', 'reference_passes', null) as check_name,
    case quarantined_by
        when 'gate' then 'Its reference no longer passes.' when 'hardening' then 'It is flaky.'
    end as reason,
    getvariable('began') as since
from task;

create view flat.runs as from run;
