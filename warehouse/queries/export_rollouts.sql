select
    rollout_id, g.group_id, task_id, g.overlay_id, g.checkpoint, g.is_language_model, g.effort,
    g.verifier_version, g.patch, g.outcome, g.constraints_met, a.success, a.cost, g.nominal_cost,
    a."lambda", a.calibrated, a.reward, a.trainable_tokens, a.baseline, a.advantage, a.all_failed
from advantages a
join graded_rollouts g using (rollout_id)
join tasks t using (task_id)
where t.status = 'admitted' and t.split = 'train'
    and (g.overlay_id is null
        or g.overlay_id in (select overlay_id from overlays where status = 'admitted' and split = 'train'))
    and a.advantage is not null
    and ($keep_failed_groups or not a.all_failed)
order by g.group_id, g.group_index
