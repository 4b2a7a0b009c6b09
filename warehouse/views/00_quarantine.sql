-- Each check that keeps a row out of training now. `created_at` is when it began to.
create view stored.holds as
select
    subject, id, task_id, check_name, reason, state = 'accepted' as accepted, validation,
    max(created_at) filter (state = 'quarantined') over row_and_check as created_at
from stored.quarantine_events
window row_and_check as (partition by subject, id, check_name)
qualify sequence = max(sequence) over row_and_check and state <> 'released';

-- A task that is out only for its verifier's weakness must still be open to hardening.
create view stored.held_tasks as
select
    id as task_id, arg_min(reason, (created_at, check_name)) as reason,
    bool_and(subject = 'verifiers') as may_harden
from stored.holds
where subject in ('tasks', 'verifiers')
group by id;

create view stored.held_overlays as
select id as overlay_id, arg_min(reason, (created_at, check_name)) as reason
from stored.holds
where subject = 'overlays'
group by id;

create view stored.held_rollouts as
select distinct id as rollout_id from stored.holds where subject = 'rollouts';
