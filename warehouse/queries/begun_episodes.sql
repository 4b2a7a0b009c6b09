-- The tables that hold an episode which may yet be imported: a kill left it, or it is parked.
select "table", list(episode_id) as episode_ids
from (
    select distinct 'steps' as "table", episode_id from stored.steps
    union all
    select distinct 'calls', episode_id from stored.calls
    union all
    select 'transcripts', episode_id from stored.transcripts
)
anti join stored.rollouts using (episode_id)
group by "table"
