-- A weight for each repository, shape and operator: 1 at the pool's own solve rate, up to 2 for
-- what is solved less, and down to a half. Five average tasks are mixed in, so a few count little.
with results as (
    select t.repo_id, t.shape, t.operator, solve_rate, avg(solve_rate) over () as overall
    from difficulty
    join stored.tasks t using (task_id)
),
facets as (
    unpivot results on repo_id, shape, operator into name facet value name
)
select
    facet, name,
    round(pow(2, greatest(-1, least(1, 2 * sum(overall - solve_rate) / (count(*) + 5)))), 2) as weight
from facets
group by all
