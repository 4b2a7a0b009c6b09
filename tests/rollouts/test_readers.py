import json
import re
from pathlib import Path

import jsonschema
import pytest
import trajectories as made
from trajectories import INSTANCE, PATCH, PROMPT, SECRET, SUBMIT

from taskmill.environments.pools.rows import read_rows
from taskmill.rollouts.readers import ReportedVerdict, read_rollouts
from taskmill.rollouts.readers.record import schema
from taskmill.rollouts.readers.tools import KINDS

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "rollout-files.md").read_text()
DIFF = PATCH.encode()
RUNS = {
    "mini-1": made.mini(made.mini_v1_messages()),
    "mini-2": made.mini(made.mini_v2_messages()),
    "messages": made.mini_v2_messages(),
    "swe-agent": made.swe_agent("edit a b"),
    "legacy": made.openhands(made.legacy_events()),
    "sdk": made.openhands(made.sdk_events()),
    "events": made.legacy_events(),
    "atif": made.atif(extra={"patch": PATCH}),
    "taskmill": made.record(format="taskmill", usage={"calls": [{"token_ids": [1]}]}),
}


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return path


def read_file(path, tools=None):
    return read_rollouts(path, list(read_rows(path)), tools or {})


@pytest.fixture
def read(tmp_path):
    return lambda *rows, name="run.json", tools=None: read_file(
        write(tmp_path / name, *rows), tools
    )


@pytest.fixture
def one(read):
    def only(row, **options):
        found = read(row, **options)
        assert found.bad_rows == []
        [run] = found.trajectories
        return run

    return only


def steps(run):
    return [(a.turn, a.kind, a.action, a.observation, a.exit_code) for a in run.episode.actions]


def roles(run):
    return " ".join(message["role"] for message in run.episode.messages)


def test_a_mini_reply_with_several_blocks_ran_nothing(one):
    run = one(RUNS["mini-1"])
    first, second, third = steps(run)
    assert first == (1, "shell", "pytest -q", "1 failed\n", 1)
    assert second[:2] == (2, "message")
    assert third[:4] == (3, "shell", f"{SUBMIT} && git diff", PATCH)
    assert (run.format, run.external_id, run.prompt) == ("mini-swe-agent", INSTANCE, PROMPT)
    episode = run.episode
    assert (episode.patch, episode.turns, episode.cost_usd) == (DIFF, 3, 0.25)
    assert (episode.prompt_tokens, episode.output_tokens) == (300, 30)
    assert episode.final_message == episode.actions[0].thought == "Next."
    assert roles(run) == "system user assistant user assistant user assistant"


def test_a_malformed_reply_that_mini_2_dropped_is_still_a_turn(one):
    run = one(RUNS["mini-2"])
    assert steps(run)[:3] == [
        (1, "shell", "ls", "t.py", 0),
        (1, "shell", "false", "", 1),
        (2, "message", "Hmm.", "Call a tool.", None),
    ]
    assert [(call.turn, call.cost_usd) for call in run.episode.calls] == [
        (1, 0.1),
        (2, 0.05),
        (3, 0.1),
    ]
    assert roles(run) == "user assistant tool tool user assistant"
    assert run.episode.messages[2] == {"role": "tool", "tool_call_id": "a", "content": "[t.py]"}


def test_mini_with_the_responses_api_reads_as_a_chat(one):
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": "Look."}]},
        {"type": "function_call", "call_id": "a", "name": "bash", "arguments": '{"command": "ls"}'},
    ]
    messages = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}]},
        {"object": "response", "output": output, "usage": {"input_tokens": 7, "output_tokens": 3}},
        {
            "type": "function_call_output",
            "call_id": "a",
            "output": "t.py",
            "extra": {"returncode": 0},
        },
    ]
    run = one(made.mini(messages, "LimitsExceeded", "", cost=0.0))
    assert steps(run) == [(1, "shell", "ls", "t.py", 0)]
    assert (roles(run), run.prompt) == ("user assistant tool", PROMPT)
    assert (run.episode.prompt_tokens, run.episode.cost_usd) == (7, None)


def test_mini_2_says_which_text_it_ran(one):
    reply = {
        "role": "assistant",
        "content": "<go>ls</go>",
        "extra": {"actions": [{"command": "ls"}]},
    }
    seen = {"role": "user", "content": "slow", "extra": {"returncode": -1, "raw_output": "slow"}}
    assert steps(one(made.mini([reply, seen]))) == [(1, "shell", "ls", "slow", None)]


@pytest.mark.parametrize(
    ("messages", "patch"),
    [
        (made.mini_v1_messages(), DIFF),
        (made.mini_v2_messages(), DIFF),
        (made.mini_v1_messages(submission=""), None),
    ],
)
def test_a_bare_list_of_messages_has_a_patch_only_if_it_ends_with_one(one, messages, patch):
    run = one(messages, name=f"{INSTANCE}.traj.json")
    assert (run.external_id, run.episode.turns) == (INSTANCE, 3)
    assert (run.episode.patch, run.episode.error) == (patch, None)


@pytest.mark.parametrize(
    ("status", "submission", "instance", "patch", "truncated", "is_fault"),
    [
        ("Submitted", "", INSTANCE, b"", False, False),
        ("Submitted", "All done.", INSTANCE, b"All done.", False, False),
        ("Submitted", "", None, None, False, False),
        ("Submitted", "All done.", None, None, False, False),
        ("Submitted", PATCH, None, DIFF, False, False),
        ("RepeatedFormatError", "", INSTANCE, b"", False, False),
        ("LimitsExceeded", "", INSTANCE, b"", True, False),
        ("LimitsExceeded", "", None, None, True, False),
        ("ContextWindowExceededError", "too long", INSTANCE, b"", True, False),
        ("BadRequestError", "The maximum context length is 8", INSTANCE, b"", True, False),
        ("RateLimitError", f"Limit exceeded for {SECRET}", INSTANCE, None, False, True),
        ("KeyboardInterrupt", None, INSTANCE, None, False, True),
        ("", "", INSTANCE, None, False, True),
    ],
)
def test_how_mini_ended_decides_whether_it_is_graded(
    one, status, submission, instance, patch, truncated, is_fault
):
    episode = one(made.mini(made.mini_v2_messages(), status, submission, instance)).episode
    assert (episode.patch, episode.truncated, bool(episode.error)) == (patch, truncated, is_fault)
    assert episode.stop_reason == (status or None)
    assert SECRET not in repr(episode)


@pytest.mark.parametrize(("how", "patch"), [(f"`{SUBMIT}`.", None), (f"{SUBMIT} && git diff", b"")])
def test_a_run_that_was_never_asked_for_a_diff_does_not_fail_for_lack_of_one(one, how, patch):
    messages = made.mini_v1_messages(f"{PROMPT} End with {how}", "")
    assert one(made.mini(messages, submission="")).episode.patch == patch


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


@pytest.mark.parametrize("patch", [PATCH, PATCH.replace("1\n+a = 2\n", "1\r\n+++ é\r\n")])
def test_only_a_terminals_carriage_returns_are_taken_off(one, patch):
    for saved in (patch, patch.replace("\n", "\r\n")):
        assert one(made.prediction(patch=saved)).episode.patch == patch.encode()


@pytest.mark.parametrize("name", ["legacy", "sdk"])
def test_openhands_calls_from_one_response_are_one_turn(one, name):
    run = one(RUNS[name])
    assert steps(run) == [
        (1, "shell", "pytest", "1 failed", 1),
        (1, "edit", "a = 2", "edited", None),
        (2, "finish", "Fixed.", "", None),
    ]
    episode = run.episode
    assert [action.thought for action in episode.actions] == ["Both.", "", ""]
    assert [call.turn for call in episode.calls] == ([1] if name == "legacy" else [1, 2])
    assert episode.prompt_tokens == (None if name == "legacy" else 200)
    assert (episode.patch, episode.cost_usd, episode.final_message) == (DIFF, 0.3, "Fixed.")
    assert (run.external_id, roles(run)) == (INSTANCE, "user assistant tool tool assistant")


def test_responses_that_share_an_id_are_still_turns_of_their_own(one):
    events = made.legacy_events()
    assert one(events[:6] + events[2:]).episode.turns == 3


@pytest.mark.parametrize(
    ("error", "patch", "truncated"),
    [
        (None, b"", False),
        ("AgentStuckInLoopError: Agent got stuck in a loop", b"", False),
        ("RuntimeError: Agent reached maximum iteration. Current: 9", b"", True),
        ("STATUS$ERROR_LLM_SERVICE_UNAVAILABLE", None, False),
    ],
)
def test_an_empty_openhands_patch_fails_unless_a_fault_caused_it(one, error, patch, truncated):
    episode = one(made.openhands(made.sdk_events(), "", error)).episode
    assert (episode.patch, episode.truncated) == (patch, truncated)
    assert bool(episode.error) == (patch is None)


def test_a_folder_of_events_is_one_run_and_may_lack_none(tmp_path):
    paths = [
        write(tmp_path / f"events/event-{number:05}-ab12.json", event)
        for number, event in enumerate(made.sdk_events())
    ]
    first, *others = map(read_file, paths)
    assert [(run.episode.turns, run.episode.patch) for run in first.trajectories] == [(2, None)]
    assert others == [None] * 5
    paths[2].unlink()
    assert "event 2 is missing" in read_file(paths[0]).bad_rows[0].reason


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


def test_predictions_read_alike_as_lines_an_array_or_by_id(read):
    rows = [made.prediction("a", PATCH), made.prediction("b", None), made.prediction("c", "\n")]
    by_id = {row["instance_id"]: {"model_patch": row["model_patch"]} for row in rows}
    for found in (read(*rows), read(rows), read(by_id)):
        patches = {run.external_id: run.episode.patch for run in found.trajectories}
        assert patches == {"a": DIFF, "b": b"", "c": b""}


def test_a_bad_row_is_named_and_spoils_no_other(read):
    rows = [{"instance_id": "a"}, '{"instance_id": "b', made.prediction(patch=[]), "7"]
    found = read(*rows, made.prediction(None), made.prediction(patch="\ud800"), made.prediction())
    assert [run.external_id for run in found.trajectories] == [INSTANCE]
    causes = ["`model_patch` is missing", "JSON", "is a list", "not a rollout", "_id`", "surrogate"]
    for number, (bad, cause) in enumerate(zip(found.bad_rows, causes, strict=True), 1):
        assert bad.place == f"line {number}"
        assert cause in bad.reason


def test_a_bad_prediction_by_id_spoils_no_other(read):
    found = read({"acme__tally-1": None, INSTANCE: {"model_patch": PATCH}})
    assert [run.external_id for run in found.trajectories] == [INSTANCE]
    assert [bad.place for bad in found.bad_rows] == ["line 1, acme__tally-1"]


def test_an_exit_code_that_pandas_saved_is_still_one(one):
    events = made.sdk_events()
    events[4]["observation"]["exit_code"] = 2.0
    assert repr(one(events).episode.actions[0].exit_code) == "2"


def test_an_action_of_nobodys_is_refused_and_not_passed_over(read):
    events = made.legacy_events()
    events[2]["source"] = "Agent"
    assert "Did you mean 'agent'" in read(events).bad_rows[0].reason


def test_a_report_takes_its_id_from_its_key_or_its_folder(read):
    failure = [ReportedVerdict(INSTANCE, False, ("test_a",))]
    assert read({INSTANCE: made.report()}).verdicts == failure
    assert read(made.report(), name=f"{INSTANCE}/report.json").verdicts == failure
    assert read(made.report(True), name="logs/report.json").verdicts == [
        ReportedVerdict(None, True)
    ]
    assert read(made.report(infra_failure=True)).verdicts == []
    assert "`resolved`" in read(made.report("maybe")).bad_rows[0].reason


def test_a_summary_gives_no_verdict_for_a_fault(read):
    summary = {
        "resolved_ids": ["a"],
        "unresolved_ids": ["b", "c"],
        "infra_failure_ids": ["c"],
        "error_ids": ["d"],
        "empty_patch_ids": ["e"],
    }
    verdicts = {verdict.external_id: verdict.success for verdict in read(summary).verdicts}
    assert verdicts == {"a": True, "b": False, "e": False}
    assert "both" in read(summary | {"resolved_ids": ["b"]}).bad_rows[0].reason


def test_an_empty_sample_is_an_attempt_and_a_null_one_is_not(read):
    found = read(
        {"task_id": "H/0", "completion": "", "passed": False, "prompt": "def", "entry_point": "f"},
        {"task_id": 2, "solution": "x = 1\r\n", "completion": "y"},
        {"task_id": "H/1", "solution": "", "completion": "y", "passed": True},
        {"task_id": "H/2", "completion": None},
    )
    assert [
        (r.external_id, r.solution, r.completion, r.reported_success) for r in found.trajectories
    ] == [
        ("H/0", None, "", False),
        ("2", "x = 1\r\n", None, None),
        ("H/1", None, "y", True),
    ]
    assert [bad.place for bad in found.bad_rows] == ["line 4"]


@pytest.mark.parametrize("more", [{}, {"date": "today"}])
def test_nothing_but_the_solutions_is_taken_from_evalplus_results(read, more):
    key = {"base_status": "pass", "passed": True, "plus_fail_tests": [["hidden"]]}
    results = [{"task_id": "Mbpp/2", "solution": "x = 1", **key}, key, ["hidden"]]
    found = read({**more, "eval": {"Mbpp/2": results}})
    [run] = found.trajectories
    assert (run.external_id, run.solution, run.reported_success) == ("Mbpp/2", "x = 1", None)
    assert [bad.place[-8:] for bad in found.bad_rows] == ["result 2", "result 3"]
    assert "hidden" not in repr(found)


@pytest.mark.parametrize(
    "rows",
    [
        [{"instance_id": INSTANCE, "patch": PATCH, "FAIL_TO_PASS": ["a"]}],
        [{"instance_id": INSTANCE, "model_patch": PATCH, "FAIL_TO_PASS": ["a"]}, '{"model_patch"'],
        [made.prediction() | {"strategy": "func_pm_flip"}],
        [{"task_id": "H/0", "prompt": "def", "entry_point": "f", "canonical_solution": "pass"}],
        [{"model_name_or_path": "m", "task": "train", "steps": 100, "eval": {"sets": ["a"]}}],
        [[{"role": "system", "content": "A template."}]],
        [{"action": "build", "args": []}],
        ["not JSON"],
        [],
    ],
)
def test_tasks_and_settings_are_not_rollouts(read, rows):
    assert read(*rows) is None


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


@pytest.mark.parametrize("name", RUNS)
def test_a_file_that_is_cut_short_gives_no_rollout(read, name):
    text = json.dumps(RUNS[name], indent=1)
    for cut in (len(text) // 2, text.rindex("},") + 1, len(text) - 1):
        found = read(text[:cut])
        assert (found.trajectories, len(found.bad_rows)) == ([], 1)


def test_an_empty_trajectory_file_is_a_bad_row(read):
    assert "empty" in read(name="a.traj").bad_rows[0].reason


def test_half_a_character_in_an_output_does_not_stop_a_run_being_stored(one):
    row = made.atif(("bash", {"command": "echo é\ud83d"}))
    assert one(row).episode.actions[0].action == "echo é?"


def replaced(value, other):
    """Copies of it, each with `other` in one place."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: new} for new in (other, *replaced(item, other)))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from (
                [*value[:at], new, *value[at + 1 :]] for new in (other, *replaced(item, other))
            )


@pytest.mark.parametrize("name", RUNS)
def test_no_value_in_any_field_raises_or_lets_a_key_out(tmp_path, name):
    path = write(tmp_path / "a.traj", "")
    for other in (None, -1.5, "x", [[]], {"a": 1}):
        for row in replaced(RUNS[name], other):
            rows = [("line 1", item) for item in (row if isinstance(row, list) else [row])]
            found = read_rollouts(path, rows, {})
            assert (len(found.trajectories) == 1) != bool(found.bad_rows)
            assert SECRET not in repr(found)
