-- The revisions of rows that run in their own image, for repositories that are no source. Those
-- with the fewest grown tasks come first. Each holds its row's fix, so a barred row's is left out.
with grown as (
    select environment_id, count(*) as tasks
    from stored.tasks
    where external_id is null
    group by environment_id
)
select t.repo_id, min(t.source) as source, t.revision_id as environment_id
from tasks t
left join grown on grown.environment_id = t.revision_id
where t.external_id is not null and t.image is not null and t.revision_id is not null
    and t.repo_id not in (select repo_id from sources)
group by t.repo_id, t.revision_id, grown.tasks
having bool_or(t.status = 'admitted') and not bool_or(t.never_train)
order by coalesce(grown.tasks, 0), min(t.task_id)
