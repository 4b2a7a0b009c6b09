-- Tasks that were mended on this checkpoint's account, and that it has not attempted since.
select distinct task_id
from findings f
join stored.task_states s using (task_id)
semi join stored.hardenable using (task_id)
where f.checkpoint = $checkpoint and f.mended_in = s.verifier_version
    and not exists (
        from stored.rollouts r
        where r.task_id = f.task_id and r.checkpoint = $checkpoint and r.shown_version = f.mended_in
    )
order by task_id
