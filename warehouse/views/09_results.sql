create view oversized_passes as
select
    g.rollout_id, task_id, g.checkpoint, g.effort, g.patch_lines, t.reference_lines,
    g.patch_lines / t.reference_lines as ratio
from graded_rollouts g
join stored.tasks t using (task_id)
where g.outcome = 'pass' and g.patch_lines > greatest(4 * t.reference_lines, t.reference_lines + 20)
    and t.reference_lines > 0;

-- What the next views count: rollouts with a verdict, and without an overlay.
create view stored.tries as
select
    checkpoint, effort, task_id, group_id, group_index, rollout_id, success, cost_usd, nominal_cost
from graded_rollouts
where success is not null and overlay_id is null;

-- The failures are paid for too. If one cost is unknown, so is the sum.
create view cost_per_solve as
select
    checkpoint, effort, count(*) as rollouts, count(*) filter (success) as solved_rollouts,
    count(distinct task_id) as tasks, count(distinct task_id) filter (success) as solved_tasks,
    count(*) - count(cost_usd) as unknown_costs,
    case when unknown_costs = 0 then sum(cost_usd) end as total_usd,
    total_usd / nullif(solved_rollouts, 0) as usd_per_solve,
    total_usd / nullif(solved_tasks, 0) as usd_per_solved_task,
    bool_or(nominal_cost) as nominal_cost
from stored.tries
group by checkpoint, effort;

-- 1 - C(n - c, k) / C(n, k) for a task with c successes in n, over the tasks with n of k or more.
create view pass_at_k as
with counts as (
    select checkpoint, effort, task_id, count(*) as n, count(*) filter (success) as c
    from stored.tries
    group by all
),
chances as (
    select
        checkpoint, effort, k,
        1 - product(greatest(0, n - c - k + 1) / (n - k + 1))
            over (partition by checkpoint, effort, task_id order by k) as chance
    from (select *, unnest(generate_series(1, n)) as k from counts)
)
select checkpoint, effort, k, count(*) as tasks, avg(chance) as pass_at_k
from chances
group by all;

-- Repeat i is every task's i-th rollout. Only the tasks with the usual number or more count.
create view repeat_spread as
with numbered as (
    select
        checkpoint, effort, task_id, success,
        row_number() over (
            partition by checkpoint, effort, task_id order by group_id, group_index, rollout_id
        ) as repeat,
        count(*) over (partition by checkpoint, effort, task_id) as repeats
    from stored.tries
),
usual as (
    select checkpoint, effort, quantile_disc(repeats, 0.5) as usual
    from numbered
    where repeat = 1 and repeats > 1
    group by all
),
kept as (
    select t.*, avg(success::int) over (partition by t.checkpoint, t.effort, task_id) as task_rate
    from numbered t
    join usual u on u.checkpoint = t.checkpoint and u.effort is not distinct from t.effort
    where repeats >= usual and repeat <= usual
),
runs as (
    select
        checkpoint, effort, repeat, count(*) as tasks, avg(success::int) as rate,
        count(*) filter (task_rate > 0 and task_rate < 1) as mixed_tasks
    from kept
    group by all
)
select
    checkpoint, effort, max(tasks) as tasks, count(*) as repeats, max(mixed_tasks) as mixed_tasks,
    avg(rate) as solve_rate, stddev_samp(rate) as solve_rate_stddev,
    min(rate) as worst_repeat, max(rate) as best_repeat
from runs
group by checkpoint, effort;
