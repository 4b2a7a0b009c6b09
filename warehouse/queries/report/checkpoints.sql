-- Those that have rollouts, oldest first. Of a live run only its last step.
select checkpoint, is_language_model
from checkpoints
where checkpoint in (select checkpoint from stored.attempts where origin <> 'live')
    or checkpoint in (select arg_max(checkpoint, step) from given_rewards group by run)
order by created_at, step, checkpoint
