-- Which kinds of constraint are broken most, and how many passes do they spoil?
-- `checked` leaves out what did not apply and what could not be checked. A spoiled pass is a
-- rollout that passes the verifier and breaks a constraint of this kind.
-- $checkpoint = null: only this checkpoint's rollouts
select checkpoint, kind, checked, broken, broken_share, spoiled_passes, example
from failing_constraints
where $checkpoint is null or checkpoint = $checkpoint
order by broken_share desc, broken desc, checkpoint, kind;
