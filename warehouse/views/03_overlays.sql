-- A witness is stored just before its overlay. One without is from an interrupted run.
create view witnesses as
select
    w.* replace (decode(w.patch, 'replace') as patch), o.task_id,
    w.verifier_version = s.verifier_version
        and sequence = max(sequence) over (partition by overlay_id, w.verifier_version)
        as is_current
from stored.witnesses w
join stored.overlays o using (overlay_id)
join stored.task_states s using (task_id);

-- `unverified` until it has been proved under its task's current verifier.
create view overlays as
with sized as (
    select *, len(constraints) as size, [c.kind for c in constraints] as kinds
    from stored.overlays
),
held as (
    select coalesce(list(kind), []) as held_kinds from stored.held_out_kinds
)
select
    o.* exclude (created_at),
    case
        when t.status <> 'admitted' then t.status
        when h.overlay_id is not null then 'quarantined'
        when w.holds then 'admitted'
        when not w.holds then 'quarantined'
        else 'unverified'
    end as status,
    case
        when t.status <> 'admitted' then t.status_reason
        when h.overlay_id is not null then h.reason
        when not w.holds then w.reason
    end as status_reason,
    case when list_has_any(o.kinds, held_kinds) then 'held_out' else t.split end as split,
    t.verifier_version, w.patch as witness_patch, o.created_at
from sized o
cross join held
left join tasks t using (task_id)
left join stored.held_overlays h on h.overlay_id = o.overlay_id
left join witnesses w on w.overlay_id = o.overlay_id and w.is_current;

create view overlay_constraints as
select
    overlay_id, task_id, generate_subscripts(constraints, 1) - 1 as position,
    unnest(constraints, recursive := true)
from stored.overlays;
