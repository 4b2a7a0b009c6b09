import json

import pytest
import trajectories as made
from reading import roles
from trajectories import PATCH, PROMPT

DIFF = PATCH.encode()


@pytest.mark.parametrize(
    ("command", "kind", "text", "paths"),
    [
        ("grep -r 'open' .\n", "shell", "grep -r 'open' .", ()),
        ('open "a b.py" 10', "read", "a b.py", ("a b.py",)),
        ("scroll_down", "read", "/repo/t.py", ("/repo/t.py",)),
        ("search_dir total src", "search", "total", ("src",)),
        ("edit 1:2\n  a = 'it\nend_of_edit\n", "edit", "  a = 'it", ("/repo/t.py",)),
        ("edit 'a = 1' 'a = 2'", "edit", "a = 2", ("/repo/t.py",)),
        ("insert 'a\nb' 3", "edit", "a\nb", ("/repo/t.py",)),
        ("str_replace_editor view /x.py --view_range 1 9", "read", "/x.py", ("/x.py",)),
        ("str_replace_editor str_replace x --old_str a --new_str 'b c'", "edit", "b c", ("x",)),
        ("submit", "finish", "", ()),
    ],
)
def test_swe_agents_commands_are_told_from_the_shells(one, command, kind, text, paths):
    [action] = one(made.swe_agent(command)).episode.actions
    assert (action.kind, action.action, action.paths) == (kind, text, paths)


def test_an_old_swe_agent_file_has_its_state_as_text_and_its_id_as_its_name(one):
    row = made.swe_agent("edit 1:1\nb\nend_of_edit")
    row["trajectory"][0]["state"] = json.dumps({"open_file": "t.py", "working_dir": "/old"})
    run = one(row, name="first.traj")
    assert (run.external_id, run.prompt, roles(run)) == ("first", PROMPT, "user assistant user")
    assert run.episode.actions[0].paths == ("/old/t.py",)
    assert (run.episode.cost_usd, run.episode.prompt_tokens, run.episode.calls) == (0.5, 900, [])


def test_swe_agents_refused_command_never_ran_and_its_own_exit_is_no_turn(one):
    row = made.swe_agent("ls", status="submitted (exit_cost)")
    row["trajectory"] += [
        {"action": "vim t.py", "response": "Vim.", "execution_time": 0.0, "extra_info": {}},
        {"action": "", "thought": "Exit due to cost limit", "response": "Exit due to cost limit"},
    ]
    episode = one(row).episode
    assert [action.kind for action in episode.actions] == ["shell", "message"]
    assert (episode.turns, episode.truncated, episode.patch) == (2, True, DIFF)


@pytest.mark.parametrize(
    ("status", "submission", "patch", "is_fault"),
    [
        ("exit_context", None, b"", False),
        ("exit_format", None, b"", False),
        ("submitted", None, b"", False),
        ("submitted", "flag{1}", None, False),
        ("submitted (exit_api)", PATCH, DIFF, False),
        ("exit_api", None, None, True),
        ("exit_environment_error", None, None, True),
        (None, None, None, True),
    ],
)
def test_how_swe_agent_ended_decides_whether_it_is_graded(one, status, submission, patch, is_fault):
    episode = one(made.swe_agent("ls", status=status, submission=submission)).episode
    assert (episode.patch, bool(episode.error)) == (patch, is_fault)
