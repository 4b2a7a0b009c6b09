select
    overlay_id, any_value([c.kind for c in o.constraints]) as kinds,
    any_value(w.checkers) filter (w.is_current) as checkers,
    coalesce(max(w.sequence), 0) + 1 as sequence
from stored.overlays o
join stored.task_states s using (task_id)
left join witnesses w using (overlay_id)
where s.status = 'admitted'
group by overlay_id
order by overlay_id
