select
    episode_id, step, tool, kind, label, exit_code, left(thought, $longest) as thought,
    left("action", $longest) as "action", left(observation, $longest) as observation,
    if(strlen(arguments) < $longest, arguments, null) as arguments
from stored.steps
where episode_id in (select unnest($ids::varchar[]))
order by episode_id, step
