-- The chosen rollouts. One that cannot be exported has the reason in `unfit`.
with chosen as (
    select
        *,
        case
            when not (is_language_model or $include_search)
                then 'the `search` policy is not a language model (see --include-search)'
            when outdated then 'it was shown an earlier statement'
            when outcome is null and verifier_version > 1
                then 'it awaits grading under a new verifier (see `taskmill harden`)'
            when success is null then 'it has no verdict of pass or fail'
            when quarantined then 'it is quarantined'
            when $max_staleness is not null and staleness is null
                then 'its checkpoint has no run and step to tell its staleness'
            when staleness > $max_staleness then 'it is too stale'
            when all_failed and not $keep_failed_groups
                then 'its whole group failed (see --keep-failed-groups)'
        end as unfit
    from plan.attempts
    where (len($efforts) = 0 or list_contains($efforts, effort))
        and (len($checkpoints) = 0 or list_contains($checkpoints, checkpoint))
        and case
            when $every then true
            when $by_rollout then rollout_id in (from plan.chosen)
            else task_id in (from plan.chosen)
                or concat_ws('/', task_id, coalesce(overlay_id, '')) in (from plan.chosen)
                or concat_ws('/', task_id, coalesce(overlay_id, ''), coalesce(effort, ''))
                    in (from plan.chosen)
        end
)
select
    if(unfit is null, dense_rank() over (partition by unfit is null order by group_id) - 1, null)
        as unit,
    group_id as key, *
from chosen
