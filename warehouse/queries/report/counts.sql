-- Asked both of the store as it is and as it was.
select
    count(*) filter (status = 'admitted') as tasks,
    count(*) filter (status = 'admitted' and split = 'train') as trainable,
    (select count(distinct (if(subject = 'verifiers', 'tasks', subject), id)) from quarantine)
        as quarantined,
    (select count(*) from stored.versions where verifier_version > 1) as versions,
    (select count(*) from overlays where status = 'admitted') as overlays,
    (select count(*) from stored.attempts) as rollouts,
    (select count(*) from findings where status not in ('dismissed', 'withdrawn')) as findings,
    (select max(validation) from validations) as validation,
    (select passed from validations where is_latest) as gate_passed
from tasks
