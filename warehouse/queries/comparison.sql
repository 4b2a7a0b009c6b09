-- Each task's means for one checkpoint, at each effort.
select
    coalesce(g.task_id, lower(g.external_id)) as task, g.effort, count(*) as rollouts,
    avg((case when $reported then reported_success else success end)::int) as solve_rate,
    avg(truncated::int) as truncated,
    avg(cheated::int) as cheated,
    avg(b.tested_after_last_fix::int) as tested_after_last_fix,
    avg(cost_usd) as cost_usd,
    avg(g.turns) as turns,
    avg(trainable_tokens) as trainable_tokens,
    avg(b.steps_to_first_edit) as steps_to_first_edit,
    avg(patch_lines) as patch_lines
from graded_rollouts g
left join behaviour b using (rollout_id)
where g.checkpoint = $checkpoint and overlay_id is null and task is not null
    and (case when $reported then reported_success else success end) is not null
    and ($effort::varchar is null or g.effort = $effort)
group by all
order by all
