select
    *,
    (select list(overlay_id order by overlay_id) from overlays where task_id = $id) as overlays,
    (select list({'verifier_version': verifier_version, 'parent_version': parent_version,
                  'round': round, 'rolled_back': rolled_back, 'reason': reason}
                 order by verifier_version)
     from verifiers where task_id = $id) as verifiers,
    (select count(*) from rollouts where task_id = $id) as rollouts
from tasks
where task_id = $id
