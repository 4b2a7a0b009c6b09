-- A task in an image of its own has its hidden tests among its verifier's files.
with test_files as (
    select
        task_id,
        [decode(a.data, 'replace') for a in assets if starts_with(a.path, 'repository/')] as texts
    from stored.verifiers
    where verifier_version = 1 and len(assets) > 0
)
select
    task_id, s.verifier_version, t.shape, t.sites[1].function,
    coalesce(decode(t.start_patch, 'replace'), ''),
    coalesce(decode(t.reference_patch, 'replace'), t.reference_text, ''),
    coalesce(array_to_string(f.texts, e'\n'), '')
from stored.tasks t
left join stored.task_states s using (task_id)
left join test_files f using (task_id)
