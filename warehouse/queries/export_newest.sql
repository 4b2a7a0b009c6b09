-- The checkpoint with transcripts that was added last. In its run, the one with the highest step.
-- With `$whole_run`, all of that run.
with spoken as (
    from checkpoints
    where is_language_model and checkpoint in (
        select checkpoint from plan.attempts semi join stored.transcripts using (episode_id)
        where success is not null
    )
),
last as (
    from spoken order by created_at desc, checkpoint limit 1
)
select s.checkpoint
from spoken s
join last on s.checkpoint = last.checkpoint or s.run = last.run
qualify $whole_run
    or row_number() over (order by s.step desc nulls last, s.created_at desc, s.checkpoint) = 1
order by s.checkpoint
