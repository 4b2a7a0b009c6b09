-- What users have taken back, so that no later round does it again.
select
    task_id,
    coalesce(list(subject) filter (
        if(action in ('remove_case', 'restore_test'), not rolled_back, rolled_back)
    ), []) as withdrawn,
    not bool_or(
        rolled_back and action = 'add_case' and (rollout_id is null or probe is not null)
    ) as may_probe
from verifier_changes
where task_id in (select unnest($task_ids::varchar[]))
group by task_id
