import json
import re
from pathlib import Path

import jsonschema
import pytest
import trajectories as made
from reading import roles, steps
from trajectories import PATCH, PROMPT

from taskmill.rollouts.readers.record import schema
from taskmill.rollouts.readers.tools import KINDS

DOCS = Path(__file__).parents[3] / "docs"
MANUAL = (DOCS / "rollout-files.md").read_text()


def test_the_schema_file_is_the_records():
    assert json.loads((DOCS / "rollout.schema.json").read_text()) == schema()


def test_the_manuals_example_is_valid_and_reads(one):
    example = json.loads(re.search(r"(?s)```json\n(.*?)```", MANUAL)[1])
    jsonschema.validate(example, schema())
    run = one(example)
    assert [step[:2] for step in steps(run)] == [
        (1, "read"),
        (2, "shell"),
        (2, "shell"),
        (3, "message"),
    ]
    assert (run.name, run.group, run.effort, run.shown_version) == ("run-7/3", "run-7", "high", 1)
    assert (run.episode.turns, run.episode.cost_usd, run.episode.seconds) == (3, 0.004, 11.5)
    assert run.episode.patch == example["submission"]["patch"].encode()
    assert roles(run) == "user assistant tool assistant tool tool assistant"
    assert one(example, tools={"peek": "plan"}).episode.actions[0].kind == "plan"


def test_the_manual_lists_every_tool_name():
    assert set(KINDS) <= set(
        re.findall(r"`([\w.]+)`", MANUAL.partition("## Tool names")[2].lower())
    )


@pytest.mark.parametrize(
    ("submission", "patch", "completion", "final"),
    [
        (None, None, None, "Fixed."),
        ({"patch": ""}, b"", None, "Fixed."),
        ({"completion": "", "patch": None}, None, "", "Fixed."),
        ({"answer": "42"}, b"", None, "42"),
        ({"answer": ""}, b"", None, ""),
    ],
)
def test_a_record_has_one_form_of_submission(one, submission, patch, completion, final):
    run = one(made.record(submission=submission))
    assert (run.episode.patch, run.completion, run.episode.final_message) == (
        patch,
        completion,
        final,
    )


def test_a_records_totals_come_from_its_calls_only_if_every_turn_has_one(one):
    call = {"prompt_tokens": 5.0, "completion_tokens": 1, "token_ids": [9], "logprobs": [-1]}
    episode = one(made.record(usage={"calls": [call, call]}, commits=[], status="")).episode
    assert (episode.prompt_tokens, episode.calls[1].turn, episode.calls[1].logprobs) == (
        10,
        2,
        (-1,),
    )
    assert (episode.commits, episode.tree_status, episode.messages) == ((), "", [])
    assert one(made.record(usage={"calls": [call]})).episode.prompt_tokens is None


def test_a_record_with_only_messages_has_their_actions(one):
    messages = [
        {"role": "user", "content": PROMPT},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [made.call("a", "bash", command="ls")],
        },
        {"role": "tool", "tool_call_id": "a", "content": "t.py"},
    ]
    run = one(made.record(steps=None, messages=messages))
    assert (steps(run), run.prompt) == ([(1, "shell", "ls", "t.py", None)], PROMPT)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"trunctaed": True}, "Did you mean 'truncated'"),
        ({"steps": [{"comand": "ls"}]}, "`steps[0]`: Unknown key 'comand'. Did you mean 'command'"),
        ({"steps": [{"output": "x"}]}, "Give a `tool`"),
        ({"steps": [{"command": "a", "turn": 2}, {"command": "b", "turn": 1}]}, "Turns go up"),
        ({"submission": {"patch": PATCH, "answer": "42"}}, "exactly one"),
        ({"submission": PATCH}, "`submission`: Input should be an object"),
        ({"reported_success": "no"}, "`reported_success`"),
        ({"tools": {"sh": "bash"}}, "'shell'"),
        ({"usage": {"cost_usd": -1}}, "`usage.cost_usd`"),
        ({"usage": {"turns": 1}}, "has a turn 2"),
        ({"usage": {"calls": [{"turn": 1}, {"turn": 1}]}}, "`usage.calls[1].turn`"),
        ({"usage": {"calls": [{"token_ids": [1, 2], "logprobs": [-1]}]}}, "2 tokens have 1"),
    ],
)
def test_a_faulty_record_is_refused_with_the_cause(read, change, cause):
    found = read(made.record(**change), made.record())
    assert len(found.trajectories) == 1
    assert cause in found.bad_rows[0].reason
