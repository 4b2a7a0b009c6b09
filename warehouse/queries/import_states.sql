select waiting, cheated, effort
from graded_rollouts
where rollout_id in (select unnest($rollout_ids::varchar[]))
