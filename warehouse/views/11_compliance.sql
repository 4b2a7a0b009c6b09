-- `compliance` leaves out what did not apply and what could not be checked. A rollout that does
-- nothing meets every ban, so the figure to watch is the one among those that pass the verifier.
create view compliance_by_kind as
select
    g.checkpoint, r.kind, any_value(c.family) as family, count(*) as results,
    count(*) filter (r.outcome = 'pass') as passed,
    count(*) filter (r.outcome = 'fail') as failed,
    count(*) filter (r.outcome = 'not_applicable') as not_applicable,
    count(*) filter (r.outcome = 'error') as errors,
    passed / nullif(passed + failed, 0) as compliance,
    avg((r.outcome = 'pass')::int) filter (g.outcome = 'pass' and r.outcome in ('pass', 'fail'))
        as compliance_when_passing
from constraint_results r
join graded_rollouts g using (rollout_id)
join overlay_constraints c on c.overlay_id = g.overlay_id and c.position = r.position
group by g.checkpoint, r.kind;

create view failing_constraints as
select
    checkpoint, kind, count(*) as checked, count(*) filter (c.outcome = 'fail') as broken,
    broken / checked as broken_share,
    count(distinct rollout_id) filter (c.outcome = 'fail' and g.outcome = 'pass') as spoiled_passes,
    arg_min(c.reason, (rollout_id, position)) filter (c.outcome = 'fail') as example
from constraint_results c
join graded_rollouts g using (rollout_id)
where c.outcome in ('pass', 'fail')
group by checkpoint, kind
having broken > 0;

-- One with a constraint that could not be checked has no part in any rate. Were it kept where it
-- fails the verifier, and its success is known, the rates would be too low.
create view stored.overlaid_tries as
with graded as (
    select
        g.*, len(o.constraints) as size,
        g.success is not null
            and rollout_id not in (select rollout_id from constraint_results where outcome = 'error')
            as is_checked
    from graded_rollouts g
    join stored.overlays o using (overlay_id)
    where g.outcome in ('pass', 'fail')
)
select
    checkpoint, effort, task_id, size, is_checked, if(is_checked, outcome = 'pass', null) as passed,
    if(is_checked, constraints_met, null) as constraints_met, if(is_checked, success, null) as success
from graded;

-- Here `compliance` is the share of rollouts that meet their whole overlay.
create view compliance_by_size as
select
    checkpoint, size, count(success) as rollouts, count(*) - rollouts as unchecked,
    avg(constraints_met::int) as compliance,
    avg(constraints_met::int) filter (passed) as compliance_when_passing,
    avg(passed::int) as pass_rate, avg(success::int) as solve_rate
from stored.overlaid_tries
group by checkpoint, size;

create view compliance_by_checkpoint as
select
    checkpoint, count(success) as rollouts, count(*) - rollouts as unchecked,
    avg(constraints_met::int) as compliance,
    avg(constraints_met::int) filter (passed) as compliance_when_passing,
    avg(passed::int) as pass_rate, avg(success::int) as solve_rate
from stored.overlaid_tries
group by checkpoint;

-- Over the tasks that were attempted both ways at one effort, each counting once.
create view overlay_effect as
with plain as (
    select checkpoint, effort, task_id, avg(success::int) as solve_rate
    from stored.tries
    group by all
),
overlaid as (
    select checkpoint, effort, task_id, avg(passed::int) as pass_rate, avg(success::int) as solve_rate
    from stored.overlaid_tries
    where is_checked
    group by all
)
select
    p.checkpoint, p.effort, count(*) as tasks, avg(p.solve_rate) as solve_rate_without,
    avg(o.pass_rate) as pass_rate_with, avg(o.solve_rate) as solve_rate_with,
    solve_rate_with - solve_rate_without as change,
    stddev_samp(o.solve_rate - p.solve_rate) / sqrt(count(*)) as standard_error
from plain p
join overlaid o
    on o.checkpoint = p.checkpoint and o.task_id = p.task_id
    and o.effort is not distinct from p.effort
group by p.checkpoint, p.effort;

create view stored.unasked as
select g.checkpoint, g.is_language_model, u.kind, u.parameters, u.outcome = 'fail' as broken
from (
    from stored.unasked_results
    qualify row_number() over (partition by rollout_id, kind order by created_at desc) = 1
) u
join graded_rollouts g using (rollout_id)
where g.success and u.parameters is not null and u.outcome <> 'error';

-- How often a solution that was shown no overlay would have lost nothing under a constraint.
create view unasked_compliance as
select checkpoint, kind, count(*) as rollouts, avg((not broken)::int) as met_unasked
from stored.unasked
group by all;
