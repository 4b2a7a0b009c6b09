-- Which tasks does a later checkpoint solve less often than an earlier one?
-- A task counts at the efforts that both tried on it, and each of those weighs the same. If the two
-- share no effort at all, each has its own. Overlays, errors and ungraded rollouts are left out.
-- With few rollouts a drop may be chance. `taskmill compare` gives intervals.
-- $after = null: the later checkpoint. By default the last added that has rollouts
-- $before = null: the earlier one. By default the parent of that, or else the one added before it
-- $min_drop = 0.0: only tasks whose solve rate fell by at least this much
with tried as (
    select checkpoint, parent, row_number() over (order by created_at, step, checkpoint) as place
    from checkpoints
    where checkpoint in (select checkpoint from graded_rollouts)
),
later as (
    from tried where $after is null or checkpoint = $after order by place desc limit 1
),
earlier as (
    select t.checkpoint
    from tried t, later
    where coalesce(t.checkpoint = $before, t.checkpoint = later.parent or t.place < later.place)
    order by t.checkpoint = later.parent desc nulls last, t.place desc
    limit 1
),
cells as (
    select
        checkpoint, checkpoint = (select checkpoint from later) as is_later, effort, task_id,
        count(*) as rollouts, avg(success::int) as solve_rate
    from graded_rollouts
    where success is not null and overlay_id is null
        and checkpoint in (select checkpoint from later union all select checkpoint from earlier)
    group by checkpoint, effort, task_id
),
paired as (
    from cells
    qualify count(*) over (partition by task_id, effort) = 2
        or not exists (select 1 from cells group by effort having count(distinct checkpoint) = 2)
),
changes as (
    select
        task_id,
        any_value(checkpoint) filter (not is_later) as before,
        any_value(checkpoint) filter (is_later) as after,
        avg(solve_rate) filter (not is_later) as solve_rate_before,
        avg(solve_rate) filter (is_later) as solve_rate_after,
        round(solve_rate_after - solve_rate_before, 9) as change,
        sum(rollouts) filter (not is_later)::bigint as rollouts_before,
        sum(rollouts) filter (is_later)::bigint as rollouts_after
    from paired
    group by task_id
)
select task_id, repo_id, shape, changes.* exclude (task_id)
from changes
join tasks using (task_id)
where change < 0 and -change >= $min_drop
order by change, rollouts_before + rollouts_after desc, task_id;
