-- The runs that were last added to.
select *
from training_health
where run in (
    select run from checkpoints where run in (select run from training_health)
    group by run order by max(created_at) desc, run limit 6
) or run not in (select run from checkpoints where run is not null)
order by run, step
