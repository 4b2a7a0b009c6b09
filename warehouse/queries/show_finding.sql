select
    f.* exclude (evidence), evidence ->> 'why' as why, evidence ->> 'reference' as reference,
    evidence ->> 'rollout' as rollout, evidence ->> 'path' as path, evidence ->> 'step' as step,
    evidence ->> 'code' as code, r.patch
from findings f
left join rollouts r using (rollout_id)
where finding_id = $id
