-- With `$together`, a repository's tasks follow one another, so its baseline is seldom loaded.
select
    row_number() over (
        order by if($together, repo_id, ''), task_id, overlay_id nulls first,
            list_position($efforts, effort)
    ) - 1 as unit,
    concat_ws('/', task_id, coalesce(overlay_id, ''), effort) as key, *
from plan.prompts, (select unnest($efforts) as effort)
where $every or task_id in (from plan.chosen)
    or concat_ws('/', task_id, coalesce(overlay_id, '')) in (from plan.chosen)
    or concat_ws('/', task_id, coalesce(overlay_id, ''), effort) in (from plan.chosen)
