select
    task_id, t.external_id, coalesce(b.environment_id, '') as environment_id, s.verifier_version,
    s.status = 'admitted' as is_admitted, v.versions
from stored.tasks t
join stored.task_states s using (task_id)
join (select task_id, list(verifier_version) as versions from stored.verifiers group by all) v
    using (task_id)
left join stored.builds b on b.id = t.environment_id
order by 3, task_id
