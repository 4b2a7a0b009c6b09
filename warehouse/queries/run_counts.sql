select
    (select count(*) from stored.tasks) as new_tasks,
    (select count(*) from stored.overlays) as new_overlays,
    (select count(*) from stored.rollouts) as new_rollouts,
    (select count(*) from stored.verifiers where verifier_version > 1) as new_verifiers
