select
    v.* exclude (case_ids),
    len(v.case_ids) as cases,
    (select list({'code': c.code, 'expected': c.expected} order by c.case_id)
     from cases c
     where c.origin = 'generated' and list_contains(v.case_ids, c.case_id)) as generated_cases
from verifiers v
where task_id = $id and verifier_version = $version
