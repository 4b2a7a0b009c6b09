-- Those of some tasks, in the order in which their details are kept. Place 0 stands for no task.
select rollout_id
from listed_rollouts
left join listed_tasks using (task_id)
where coalesce(place, if(named is not null, 0, null)) between $first and $last
order by named, turn, place
limit $most
