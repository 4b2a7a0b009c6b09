create temp table listed_findings as
select
    finding_id, rollout_id, task_id, checkpoint, kind, status, note, judge, judge_reason,
    left(evidence ->> 'why', 4000) as why, left(evidence ->> 'code', 4000) as code,
    left(evidence ->> 'reference', 4000) as reference, left(evidence ->> 'rollout', 4000) as rollout,
    evidence ->> 'path' as path, evidence ->> 'step' as step,
    status not in ('dismissed', 'withdrawn') as stands,
    coalesce(created_at > $since::timestamptz, false) as is_new,
    row_number() over (
        order by
            list_position(['open', 'confirmed', 'mended'], status), is_new desc,
            kind = 'undecided', judge_score desc, kind, task_id, finding_id
    ) as place
from findings
