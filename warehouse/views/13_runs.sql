-- A run that was killed is `running` until the next one begins.
create view runs as
select
    run_id, name, started_by, stages, state,
    min(created_at) over (partition by run_id) as started_at,
    case when state <> 'running' then created_at end as ended_at,
    case when state not in ('running', 'interrupted') then epoch(created_at - started_at) end
        as seconds,
    * exclude (run_id, name, started_by, stages, state, sequence, created_at)
from stored.run_events
qualify sequence = max(sequence) over (partition by run_id);
