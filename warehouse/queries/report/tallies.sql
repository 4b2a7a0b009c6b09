select
    count(*) as listed_tasks, count(*) filter (is_notable) as notable_tasks,
    count(*) filter (is_new) as new_tasks, count(*) filter (new_verifier) as newly_hardened,
    count(*) filter (new_rollouts) as newly_tried,
    count(*) filter (status = 'unverified') as unverified,
    count(*) filter (status = 'admitted' and split = 'held_out') as held_out,
    count(*) filter (status = 'admitted' and split = 'train' and weak_verifier) as weak,
    count(*) filter (status = 'admitted' and split = 'train' and rollouts > 0) as tried,
    count(*) filter (status = 'admitted' and split = 'train' and difficulty = 'sometimes_solved')
        as in_reach,
    (select count(*) from listed_findings) as listed_findings,
    (select count(*) from listed_findings where is_new and stands) as new_findings,
    (select count(*) from listed_findings where status = 'open' and kind <> 'cheat')
        as open_findings,
    (select count(*) from listed_offenders) as listed_offenders,
    (select count(distinct (if(subject = 'verifiers', 'tasks', subject), id))
     from listed_offenders where newly_quarantined) as newly_quarantined,
    (select count(*) from rollouts where is_language_model is not false) as model_rollouts,
    (select count(*) from stored.rounds) as rounds
from listed_tasks
