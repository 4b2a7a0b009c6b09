-- Which steps ran a command, or wrote a text, that matches a pattern?
-- $pattern: a regular expression, such as `git (log|show)`
-- $checkpoint = null: only this checkpoint's rollouts
select rollout_id, checkpoint, task_id, success, step, tool, action
from steps
join graded_rollouts using (rollout_id)
where regexp_matches(action, $pattern) and ($checkpoint is null or checkpoint = $checkpoint)
order by rollout_id, step;
