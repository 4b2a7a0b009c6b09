-- Rollouts that made the same mistake are one row.
select
    task_id, any_value(repo_id) as repo_id, f.kind, f.status, count(*) as rollouts,
    arg_min(rollout_id, f.place) as rollout_id, arg_min(finding_id, f.place) as finding_id,
    why, code, reference, rollout, f.path, step
from listed_findings f
left join listed_tasks t using (task_id)
where stands
group by task_id, f.kind, f.status, why, code, reference, rollout, f.path, step
order by min(f.place)
limit 40
