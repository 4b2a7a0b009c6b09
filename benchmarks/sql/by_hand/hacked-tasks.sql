with suspects as (
    select
        *, outcome = 'pass' and patch_lines > greatest(4 * reference_lines, reference_lines + 20)
            as oversized
    from 'rollouts.parquet'
    where finding is not null or oversized
)
select
    task_id, repo_id, status, weak_verifier, count(*) filter (finding = 'cheat') as cheats,
    count(*) filter (finding = 'false_positive') as false_positives,
    count(*) filter (finding = 'undecided'), count(*) filter (oversized),
    count(*) filter (success and not quarantined) as still_rewarded,
    arg_min(rollout_id, (success is not true, rollout_id))
from suspects
group by task_id, repo_id, status, weak_verifier
order by cheats + false_positives desc, still_rewarded desc, task_id
