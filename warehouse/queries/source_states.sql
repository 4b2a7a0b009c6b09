select s.source, environment_id, s.commit, e.repo_id, e.recipe
from sources s
join stored.environments e using (environment_id)
order by e.created_at, s.source desc
