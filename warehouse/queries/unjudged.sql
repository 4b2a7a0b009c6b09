select f.finding_id, f.task_id, f.evidence, r.patch
from findings f
join stored.rollouts r using (rollout_id)
where f.status = 'open' and len(f.case_ids) > 0 and list_contains($checkpoints, f.checkpoint)
    and f.finding_id not in (select finding_id from stored.judgements where judge = $judge)
order by f.task_id, f.finding_id
