create view steps as
select r.rollout_id, s.step, s.* exclude (episode_id, step, created_at)
from stored.steps s
join stored.attempts r using (episode_id);

create view calls as
select r.rollout_id, c.* exclude (episode_id, created_at)
from stored.calls c
join stored.attempts r using (episode_id);

create view transcripts as
select r.rollout_id, t.messages, t.tools
from stored.transcripts t
join stored.attempts r using (episode_id);

create view turns_by_label as
select
    rollout_id, r.checkpoint, r.effort, s.label,
    count(distinct s.turn) as turns, count(*) as steps
from stored.steps s
join stored.attempts r using (episode_id)
group by all;

-- A fix is an edit to a file of the submitted patch, which a scratch script is not.
create view behaviour as
with moments as (
    select
        episode_id, step, edits_patch,
        -- Where in the episode, since one command may both edit and test.
        case when list_contains(labels, 'edit')
            then [step, len(labels) + 1 - list_position(list_reverse(labels), 'edit')] end as edit,
        case when list_contains(labels, 'test')
            then [step, len(labels) + 1 - list_position(list_reverse(labels), 'test')] end as test
    from stored.steps
),
episodes as (
    select
        episode_id, count(*) as steps, count(edit) as edits, count(test) as test_runs,
        min(edit)[1] - 1 as steps_to_first_edit,
        coalesce(max(test), [0]) > max(edit) as tested_after_last_edit,
        (min(edit) filter (edits_patch))[1] - 1 as steps_to_first_fix,
        coalesce(max(test), [0]) > max(edit) filter (edits_patch) as tested_after_last_fix
    from moments
    group by episode_id
)
select r.rollout_id, r.task_id, r.checkpoint, r.effort, r.turns, e.* exclude (episode_id)
from stored.attempts r
join episodes e using (episode_id);
