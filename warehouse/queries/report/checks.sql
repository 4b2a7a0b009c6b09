select
    c.* exclude (offenders),
    (select list({'id': id, 'task_id': t.task_id, 'subject': subject} order by turn)
     from listed_offenders o
     left join listed_tasks t using (task_id)
     where check_name = c.name and turn <= 2) as first_offenders
from checks c
where validation = $validation
order by closed_gate desc, passed, severity, bad_rows desc, subject, name
