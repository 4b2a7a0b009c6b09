-- The steps stand in for one that is too large to be read whole.
select episode_id, messages
from stored.transcripts
where episode_id in (select unnest($ids::varchar[])) and strlen(messages) < 8_000_000
