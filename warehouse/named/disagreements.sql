-- Where does the verdict differ from the one that another harness reported?
-- $checkpoint = null: only this checkpoint's rollouts
select rollout_id, task_id, checkpoint, reported_success, outcome, verifier_version, reason
from graded_rollouts
where outcome in ('pass', 'fail') and reported_success <> (outcome = 'pass')
    and ($checkpoint is null or checkpoint = $checkpoint)
order by reported_success desc, task_id, rollout_id;
