select
    o.* exclude (constraints, kinds, size),
    [
        {'kind': c.kind, 'placement': if(c.replaces is null, c.placement, 'later_message'), 'text': c.text}
        for c in constraints
    ] as constraints,
    [{'tool': s.tool, 'action': coalesce(s.paths[1], s.action)} for s in w.steps] as witness_steps
from overlays o
left join witnesses w on w.overlay_id = o.overlay_id and w.is_current
where o.overlay_id = $id
