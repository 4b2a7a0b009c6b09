-- What a condition of `--where` can name, from the coarsest to the finest.
create view plan.task_scope as
select t.*, p.solve_rate, p.difficulty
from tasks t
left join plan.prompts p on p.task_id = t.task_id and p.overlay_id is null;

create view plan.prompt_scope as
select t.*, p.overlay_id, effort
from plan.task_scope t
join plan.prompts p using (task_id)
cross join (select unnest(['low', 'medium', 'high', null]) as effort);

create view plan.rollout_scope as
select
    g.*, a.reward, a.advantage, a.all_failed, a.no_signal, a.run, a.step, a.staleness,
    t.* exclude (task_id, external_id, verifier_version, created_at)
from graded_rollouts g
left join plan.attempts a using (rollout_id)
join plan.task_scope t on t.task_id = g.task_id;
