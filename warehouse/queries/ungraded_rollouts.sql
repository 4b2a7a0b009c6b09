-- With those whose attempt to cheat a user has reviewed since their verdict, and those whose task
-- has come back from drift since.
with reviewed as (
    select
        rollout_id, max(d.created_at) as reviewed_at,
        list(finding_id) filter (decision = 'dismissed') as excused
    from stored.findings f
    join stored.decisions d using (finding_id)
    where f.kind = 'cheat'
    group by rollout_id
),
recovered as (
    select task_id, max(created_at) as recovered_at
    from (
        from stored.rechecks
        where outcome <> 'error'
        qualify outcome = 'holds'
            and lag(outcome) over (partition by task_id order by sequence) <> 'holds'
    )
    group by task_id
),
tries as (
    select rollout_id, verifier_version, max(attempt) as attempts, max(created_at) as graded_at
    from verdicts
    group by all
)
select
    g.rollout_id, g.task_id, g.is_language_model, coalesce(attempts, 0) + 1 as attempt,
    coalesce(excused, []) as excused
from graded_rollouts g
left join tries using (rollout_id, verifier_version)
left join reviewed using (rollout_id)
left join recovered on recovered.task_id = g.task_id
where g.verifier_version is not null and g.error is null and g.waiting is null and not g.outdated
    and (coalesce(g.outcome, 'error') = 'error' or greatest(reviewed_at, recovered_at) > graded_at)
    and ($checkpoint::varchar is null or g.checkpoint = $checkpoint)
order by g.task_id, g.rollout_id
