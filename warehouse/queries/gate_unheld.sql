create or replace view stored.holds as
select subject, id, task_id, check_name, reason, false as accepted, validation, created_at
from stored.quarantine_events
where false
