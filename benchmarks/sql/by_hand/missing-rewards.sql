select
    checkpoint,
    case
        when error is not null then 'rollout error'
        when outcome = 'error' then 'grading error'
        when outcome is null then if(outdated, 'outdated', 'not graded')
        when success is null then 'constraint not checked'
        when quarantined then 'quarantined'
        else 'unknown cost'
    end as cause,
    count(*) as rollouts, min(rollout_id),
    if(outcome = 'error', split_part(reason, chr(10), 1), null) as detail
from 'rollouts.parquet'
where success is null or quarantined or cost_usd is null
group by checkpoint, cause, detail
order by rollouts desc, checkpoint, cause, detail
