select task_id as id, task_id, case when split = 'train' then status else 'held out' end as state
from tasks
where status <> 'admitted' or split <> 'train'
union all
select overlay_id, task_id, 'held out' from overlays where split <> 'train'
union all
select id, task_id, 'quarantined' from stored.holds where subject = 'overlays'
