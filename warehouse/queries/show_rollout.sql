select
    g.*, a.reward, a.baseline, a.advantage,
    (select list({'verifier_version': verifier_version, 'outcome': outcome, 'reason': reason}
                 order by verifier_version, attempt)
     from verdicts where rollout_id = $id) as verdicts,
    (select list({'kind': kind, 'outcome': outcome, 'reason': reason} order by position)
     from constraint_results where rollout_id = $id) as constraints,
    (select list({'finding_id': finding_id, 'kind': kind, 'status': status, 'evidence': evidence}
                 order by finding_id)
     from findings where rollout_id = $id) as findings,
    (select list({'label': label, 'tool': tool, 'action': "action", 'observation': observation}
                 order by step)
     from steps where rollout_id = $id) as steps
from graded_rollouts g
left join advantages a using (rollout_id)
where rollout_id = $id
