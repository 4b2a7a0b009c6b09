with pool as (
    from tasks where status = 'admitted'
),
shared as (
    select unnest(list(task_id)) as task_id
    from (select task_id, unnest(keys) as key from stored.tasks semi join pool using (task_id))
    group by key
    having count(*) > 1
)
select
    task_id as id, t.repo_id, t.kind,
    -- A rule that does not hold for a kind gets NULL from it, which no expectation counts.
    case when t.external_id is null then length(t.statement) end as statement_characters,
    case when t.shape in ('one_site', 'multi_site', 'model_fault', 'one_body', 'feature')
        then contains(t.statement, '```python') end as has_reproduction,
    length(coalesce(t.reference_patch, t.reference_text, '')) as reference_characters,
    case when t.reference_patch is not null then len(t.fail_to_pass) end as fail_to_pass,
    len(list_intersect(t.fail_to_pass, t.pass_to_pass)) as tests_in_both_lists,
    case when len(v.shown_case_ids) > 0 then
        len(list_filter(v.failing_case_ids, lambda c: not list_contains(v.shown_case_ids, c)))
    end as hidden_failing_cases,
    task_id in (from shared) as is_near_duplicate,
    t.image is not null or t.environment_id is not null as environment_exists,
    t.split is not null as has_split,
    count(*) over (partition by t.repo_id) / count(*) over () as repository_share
from pool t
join stored.verifiers v using (task_id, verifier_version)
order by id
