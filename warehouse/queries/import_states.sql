select waiting, cheated, effort, count(*) as rollouts
from graded_rollouts
where rollout_id in (select unnest($rollout_ids::varchar[]))
group by all
order by all
