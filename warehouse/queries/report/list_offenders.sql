select
    "check", subject, id, t.task_id, repo_id, severity, left(reason, 4000) as detail, quarantined,
    o.newly_quarantined
from listed_offenders o
left join listed_tasks t using (task_id)
order by gravity, turn, "check"
