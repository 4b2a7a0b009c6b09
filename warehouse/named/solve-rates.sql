-- How does each checkpoint do, on the train and the held-out tasks?
-- Rollouts with an overlay are left out. The rate is over those that have a pass or a fail. The
-- other figures are over all for which they are known.
-- $checkpoint = null: only this checkpoint
select
    checkpoint, effort, split, count(*) as rollouts,
    count(*) filter (outcome is null) as ungraded, count(*) filter (outcome = 'error') as errors,
    avg(success::int) as solve_rate, avg(truncated::int) as truncated_share,
    avg(turns) as mean_turns, avg(trainable_tokens) as mean_tokens
from graded_rollouts
left join (select task_id, split from tasks) using (task_id)
where overlay_id is null and ($checkpoint is null or checkpoint = $checkpoint)
group by checkpoint, effort, split
order by checkpoint, effort, split desc;
