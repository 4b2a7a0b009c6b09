select
    r.rollout_id, r.episode_id, r.task_id, r.external_id, coalesce(t.kind, p.kind) as kind,
    coalesce(t.repo_id, p.repo_id) as repo_id, e.packages
from stored.attempts r
left join stored.tasks t on t.task_id = r.task_id
left join (select distinct task_id, kind, repo_id from stored.parked_tasks) p on p.task_id = r.task_id
left join stored.environments e on e.environment_id = t.environment_id
where r.episode_id is not null and r.rollout_id in (select unnest($rollout_ids::varchar[]))
