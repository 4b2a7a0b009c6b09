-- A result for want of a trajectory stands. One of a kind that is not loaded now stands too.
with settled as (
    select rollout_id
    from constraint_results
    group by rollout_id
    having bool_and(
        (outcome <> 'error' or lacks is not null)
        and (
            kind || '@' || checker_version in (select unnest($checkers::varchar[]))
            or kind not in (select split_part(unnest($checkers::varchar[]), '@', 1))
        )
    )
)
select rollout_id, is_language_model
from graded_rollouts
anti join settled using (rollout_id)
where overlay_id is not null and outcome in ('pass', 'fail')
    and ($checkpoint::varchar is null or checkpoint = $checkpoint)
order by task_id, rollout_id
