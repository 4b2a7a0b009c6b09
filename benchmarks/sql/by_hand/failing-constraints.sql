select
    checkpoint, kind, count(*) as checked, count(*) filter (outcome = 'fail') as broken,
    broken / checked as share,
    count(distinct rollout_id) filter (outcome = 'fail' and verdict = 'pass'),
    arg_min(reason, rollout_id) filter (outcome = 'fail')
from 'constraints.parquet'
where outcome in ('pass', 'fail')
group by checkpoint, kind
having broken > 0
order by share desc, broken desc, checkpoint, kind
