-- Which kinds of constraint are broken most, and how many passes do they spoil?
-- `checked` leaves out what did not apply and what could not be checked. A spoiled pass is a
-- rollout that passes the verifier and breaks a constraint of this kind.
-- $checkpoint = null: only this checkpoint's rollouts
select
    checkpoint, kind, count(*) as checked, count(*) filter (c.outcome = 'fail') as broken,
    broken / checked as broken_share,
    count(distinct rollout_id) filter (c.outcome = 'fail' and g.outcome = 'pass') as spoiled_passes,
    arg_min(c.reason, (rollout_id, position)) filter (c.outcome = 'fail') as example
from constraint_results c
join graded_rollouts g using (rollout_id)
where c.outcome in ('pass', 'fail') and ($checkpoint is null or checkpoint = $checkpoint)
group by checkpoint, kind
having broken > 0
order by broken_share desc, broken desc, checkpoint, kind;
