select
    c.*,
    (select count(*) from stored.attempts r where r.checkpoint = c.checkpoint and error is null)
        as rollouts
from checkpoints c
order by created_at, checkpoint
