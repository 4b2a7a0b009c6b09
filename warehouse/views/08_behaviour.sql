-- What a model wrote need not be JSON, and one such row would fail a whole query on `arguments`.
create view steps as
select
    r.rollout_id, s.step,
    s.* exclude (episode_id, step, created_at) replace (
        if(json_valid(s.arguments), s.arguments, to_json(s.arguments)::varchar) as arguments
    )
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

-- Half a character, which a program's output can hold, is dropped, since DuckDB would refuse it.
create view messages as
with parsed as (
    select
        rollout_id,
        if(
            json_valid(messages), messages,
            regexp_replace(messages, '(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..', '\1', 'g')
        )::json[] as said,
        [i for m, i in said if (m ->> 'role') = 'assistant'] as replies
    from transcripts
),
listed as (
    select rollout_id, replies, generate_subscripts(said, 1) as position, unnest(said) as m
    from parsed
)
select
    rollout_id, position, len([i for i in replies if i <= position]) as turn, m ->> 'role' as role,
    if(
        json_type(m, 'content') = 'ARRAY',
        array_to_string(m ->> '$.content[*].text', chr(10)), m ->> 'content'
    ) as content,
    coalesce(m ->> 'reasoning_content', m ->> 'reasoning') as reasoning,
    [
        {id: c ->> 'id', name: c ->> '$.function.name', arguments: c ->> '$.function.arguments'}
        for c in json_extract(m, '$.tool_calls[*]')
    ] as tool_calls,
    m ->> 'tool_call_id' as tool_call_id
from listed;

create view turns_by_label as
select
    rollout_id, r.checkpoint, r.effort, s.label,
    count(distinct s.turn) as turns, count(*) as steps
from stored.steps s
join stored.attempts r using (episode_id)
group by all;

create view tool_use as
select
    r.checkpoint, s.tool, count(*) as uses,
    -- Each rollout has one step 1.
    uses / sum(count(*) filter (s.step = 1)) over (partition by r.checkpoint) as per_rollout,
    avg((s.exit_code <> 0)::int) as failed_share, count(*) filter (s.refused) as refused
from stored.steps s
join stored.attempts r using (episode_id)
group by r.checkpoint, s.tool;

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
