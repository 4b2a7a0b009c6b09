select environment_id
from rechecks
join tasks using (task_id)
where is_latest and outcome <> 'error'
group by environment_id
having count(*) filter (outcome <> 'holds') > greatest(1, count(*) / 2)
