-- A terminal task's source is an image, and a `function` task's its family. Neither is a place.
select e.repo_id, s.source, true as is_built
from stored.environments e
left join stored.source_events s using (environment_id)
union
select repo_id, if(kind in ('terminal', 'function'), null, source), false from stored.tasks
union
select repo_id, if(kind in ('terminal', 'function'), null, source), false from stored.parked_tasks
order by all
