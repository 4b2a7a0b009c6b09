select * exclude (started_at, ended_at), epoch_us(ended_at) as ended
from runs
where epoch_us(ended_at) > $after
order by ended_at
