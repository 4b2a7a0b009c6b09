select
    v.* exclude (case_ids, ancestors),
    len(v.case_ids) as cases,
    (select list(a order by verifier_version)
     from (
        select
            verifier_version, parent_version, round, reason,
            amendments as changes
        from stored.versions
        where task_id = $id and list_contains(list_append(v.ancestors, $version), verifier_version)
     ) a) as lineage
from verifiers v
where task_id = $id and verifier_version = $version
