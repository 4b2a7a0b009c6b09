select
    task_id as id, t.repo_id, t.kind,
    length(t.statement) as statement_characters,
    contains(t.statement, '```python') as has_reproduction,
    length(t.reference_patch) as reference_characters,
    len(t.fail_to_pass) as fail_to_pass,
    len(list_intersect(t.fail_to_pass, t.pass_to_pass)) as tests_in_both_lists,
    len(list_filter(v.failing_case_ids, lambda c: not list_contains(v.shown_case_ids, c)))
        as hidden_failing_cases,
    s.edit_key, s.symptom_key,
    t.environment_id in (select environment_id from environments) as environment_exists,
    count(*) over (partition by t.repo_id) / count(*) over () as repository_share
from tasks t
join verifiers v using (task_id, verifier_version)
join stored.tasks s using (task_id)
where t.status = 'admitted'
order by id
