-- Rollouts that made the same mistake are one row.
select
    f.task_id, any_value(t.source) as source, f.kind, f.status, count(*) as rollouts,
    min(rollout_id) as rollout_id, arg_min(finding_id, rollout_id) as finding_id,
    arg_min(r.patch, rollout_id) as patch, f.evidence
from findings f
left join tasks t on t.task_id = f.task_id
join rollouts r using (rollout_id)
where f.status not in ('dismissed', 'withdrawn')
group by f.task_id, f.kind, f.status, f.evidence
order by f.kind, max(judge_score) desc, f.task_id, f.evidence
limit 200
