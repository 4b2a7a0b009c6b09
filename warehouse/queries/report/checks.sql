select
    c.* exclude (offenders),
    (select list({'id': id, 'task_id': task_id, 'subject': subject} order by turn)
     from listed_offenders where check_name = c.name and turn <= 3) as first_offenders
from checks c
where validation = $validation
order by closed_gate desc, passed, severity, bad_rows desc, subject, name
