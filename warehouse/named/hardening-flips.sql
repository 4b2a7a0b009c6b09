-- Which verdicts did hardening flip, and why?
-- Versions that were rolled back are left out. The latest round comes first.
-- $checkpoint = null: only this checkpoint's rollouts
-- $from_round = 0: only this round and later ones. 0 also gives flips that your own reviews made
select
    round, task_id, verifier_version, rollout_id, checkpoint, outcome_before, outcome_after, reason
from flipped_verdicts
where not rolled_back and coalesce(round, 0) >= $from_round
    and ($checkpoint is null or checkpoint = $checkpoint)
order by round desc nulls first, task_id, verifier_version, rollout_id;
