import json

import pytest
import trajectories as made
from reading import read_file, steps, write
from trajectories import INSTANCE, PATCH, RUNS

DIFF = PATCH.encode()


def test_atif_has_a_patch_and_a_task_only_in_its_extra(one):
    run = one(made.atif())
    assert steps(run) == [
        (1, "shell", "pytest", "1 failed", None),
        (2, "message", "Fixed.", "", None),
    ]
    assert (run.external_id, run.episode.patch, run.episode.cost_usd) == (None, None, 0.25)
    assert (run.episode.calls[0].token_ids, run.episode.calls[0].logprobs) == (
        (5, 6),
        (-0.5, -0.25),
    )
    run = one(made.atif(extra={"instance_id": INSTANCE, "patch": PATCH}))
    assert (run.external_id, run.episode.patch) == (INSTANCE, DIFF)


def test_a_terminal_shown_once_answers_the_last_command(one):
    row = made.atif(*[("bash_command", {"keystrokes": f"{c}\n"}) for c in ("cd a", "ls")])
    row["steps"][1]["observation"]["results"] = [{"content": "t.py"}]
    assert steps(one(row))[:2] == [(1, "shell", "cd a", "", None), (1, "shell", "ls", "t.py", None)]


def test_a_harbor_trial_is_one_run_whatever_files_it_has(tmp_path):
    times = {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:01:30Z"}
    result = {
        "task_name": "acme/tally",
        "task_id": {"path": "tally"},
        "verifier_result": {"rewards": {"reward": 1.0}},
        "exception_info": {"exception_type": "AgentTimeoutError"},
        "agent_execution": times,
    }
    rest = made.atif()
    rest["steps"][0]["is_copied_context"] = rest["steps"][1]["is_copied_context"] = True
    first = made.atif(continued_trajectory_ref="trajectory.cont-1.json")
    path = write(tmp_path / "agent/trajectory.json", first)
    others = [
        write(tmp_path / "agent/trajectory.cont-1.json", rest),
        write(tmp_path / "agent/mini-swe-agent.trajectory.json", RUNS["mini-2"]),
        write(tmp_path / "result.json", result),
    ]
    [run] = read_file(path).trajectories
    assert (run.external_id, run.reported_success) == ("acme/tally", True)
    assert (run.episode.turns, run.episode.seconds, run.episode.truncated) == (3, 90, True)
    assert list(map(read_file, others)) == [None] * 3
    others[0].unlink()
    assert "trajectory.cont-1.json" in read_file(path).bad_rows[0].reason


@pytest.mark.parametrize(
    ("tool", "arguments", "kind", "text", "paths"),
    [
        ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "shell", "ls | wc", ()),
        ("shell", {"command": ["ls", "a b"]}, "shell", "ls 'a b'", ()),
        ("exec_command", {"cmd": "ls", "workdir": "/a"}, "shell", "ls", ()),
        ("bash", '{"command": "rm', "shell", "", ()),
        ("Read", {"file_path": "a"}, "read", "a", ("a",)),
        ("Grep", {"pattern": "x", "path": "a"}, "search", "x", ("a",)),
        ("Edit", {"file_path": "a", "old_string": "x", "new_string": ""}, "edit", "", ("a",)),
        ("MultiEdit", {"file_path": "a", "edits": [{"new_string": "y"}]}, "edit", "y", ("a",)),
        ("apply_patch", {"input": "*** Add File: a\n+y"}, "edit", "*** Add File: a\n+y", ("a",)),
        ("write_file", {"file_path": "a", "content": "y"}, "edit", "y", ("a",)),
        ("browse", {"url": "u"}, "other", "u", ()),
        ("sh", {"line": "ls"}, "shell", "ls", ()),
        ("open", {"url": "u"}, "other", "u", ()),
    ],
)
def test_a_tool_is_known_by_the_users_names_and_then_by_ours(
    one, tool, arguments, kind, text, paths
):
    run = one(made.atif((tool, arguments)), tools={"sh": "shell", "open": "other"})
    action = run.episode.actions[0]
    assert (action.tool, action.kind, action.action, action.paths) == (tool, kind, text, paths)
    assert json.loads(action.arguments) == arguments
