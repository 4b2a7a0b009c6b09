import json
import os
from pathlib import Path

import pytest
import trajectories
from helpers import adder, copy_of, parts, problem_of, rows, saved, tables_holding, taskmill, value
from trajectories import INSTANCE, PATCH, SECRET, mini, mini_v1_messages, prediction, report

from taskmill.api import BadInput, Workspace, storing_rollouts
from taskmill.warehouse import generations

SAMPLES = [
    {"task_id": "Add/1", "completion": "    return 1 + x\n", "passed": False},
    {"task_id": "Add/1", "completion": "    return x\n", "passed": True},
    {"task_id": "Add/1", "completion": "    return x\n"},
]


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "workspace")


def test_samples_join_their_tasks_in_either_order_and_are_stored_once(
    adders, built, bwrap, tmp_path
):
    samples = saved(tmp_path / "samples.jsonl", *SAMPLES)
    first, last = copy_of(adders, tmp_path / "first"), copy_of(built, tmp_path / "last")
    assert first.import_rollouts(samples, checkpoint="c").verdicts == {"pass": 1, "fail": 2}
    assert "not in the workspace" in min(last.import_rollouts(samples, checkpoint="c").waiting)
    last.import_tasks(saved(tmp_path / "tasks.jsonl", adder(1)))
    last.grade_rollouts("c")
    query = "select rollout_id, task_id, group_id, patch, success, reported_success"
    found = rows(first, f"{query} from graded_rollouts order by group_index")
    assert found == rows(last, f"{query} from graded_rollouts order by group_index")
    assert [row[4:] for row in found] == [(True, False), (False, True), (False, None)]
    for workspace in (first, last):
        before = parts(workspace)
        again = workspace.import_rollouts(samples, checkpoint="c")
        assert (again.new, again.known, parts(workspace)) == (0, 3, before)


@pytest.mark.parametrize("order", ["tpr", "prt", "ptr", "folder"])
def test_a_trajectory_its_prediction_and_its_report_are_one_rollout(empty, tmp_path, order):
    files = {
        "t": saved(tmp_path / f"run/{INSTANCE}.traj.json", mini(mini_v1_messages())),
        "p": saved(tmp_path / "run/preds.json", {INSTANCE: prediction()}),
        "r": saved(tmp_path / "run/logs/report.json", {INSTANCE: report(resolved=True)}),
    }
    for path in [tmp_path / "run"] if order == "folder" else map(files.get, order):
        assert empty.import_rollouts(path, checkpoint="c").bad_rows == []
    found = rows(empty, "select patch, turns, reported_success, success from graded_rollouts")
    assert found == [(PATCH, 3, True, None)]
    assert tables_holding(empty, SECRET) == []


def test_a_file_that_repeats_anothers_attempts_adds_only_their_results(empty, tmp_path):
    bare = [{"task_id": row["task_id"], "completion": row["completion"]} for row in SAMPLES]
    saved(tmp_path / "run/a.jsonl", *bare)
    saved(tmp_path / "run/b_results.jsonl", SAMPLES[1], SAMPLES[0])
    saved(tmp_path / "run/c.jsonl", *reversed(bare))
    result = empty.import_rollouts(tmp_path / "run", checkpoint="c")
    assert (result.new, result.known, result.reports) == (3, 5, 2)


def test_records_that_differ_only_in_usage_are_two_attempts(empty, tmp_path):
    for cost in (1, 2):
        record = {"task": "t", "submission": {"patch": PATCH}, "usage": {"cost_usd": cost}}
        saved(tmp_path / f"run/{cost}.json", record)
    assert empty.import_rollouts(tmp_path / "run", checkpoint="c").new == 2


def test_an_effort_can_be_given_later_and_another_effort_is_another_attempt(
    empty, tmp_path, caplog
):
    saved(tmp_path / f"run/{INSTANCE}.traj.json", mini(mini_v1_messages()))
    saved(tmp_path / "run/preds.jsonl", prediction(), prediction("acme__tally-13"))
    efforts = (None, "low", "high", "low")
    found = [empty.import_rollouts(tmp_path / "run", checkpoint="c", effort=e).new for e in efforts]
    assert (found, caplog.text.count("again with --effort")) == ([2, 0, 2, 0], 1)
    stored = rows(
        empty, "select effort, group_index, count(*) from rollouts group by all order by 1"
    )
    assert stored == [("high", 0, 2), ("low", 0, 2)]


def test_a_rollout_of_another_name_does_not_join_an_imported_task_that_it_quotes(adders, tmp_path):
    workspace = copy_of(adders, tmp_path / "workspace")
    example = value(workspace, "select min(statement) from tasks")
    path = saved(
        tmp_path / "own.jsonl", {"task": "Add/9", "prompt": example, "submission": {"patch": ""}}
    )
    assert "not in the workspace" in min(workspace.import_rollouts(path, checkpoint="c").waiting)


def test_a_run_on_a_checkout_is_known_by_its_prompt_and_waits_for_its_patch(grown, bwrap, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    problem = problem_of(workspace, "shape = 'one_body'")
    messages = mini_v1_messages(f"Please solve this issue: {problem.verifier.statement}", "")
    path = saved(tmp_path / "last.traj.json", mini(messages, submission="", instance=None))
    assert "--patch" in min(workspace.import_rollouts(path, checkpoint="c").waiting)
    workspace.import_rollouts(path, checkpoint="c", patch=problem.task.reference_patch)
    found = rows(workspace, "select task_id, success, cost_usd from graded_rollouts")
    assert found == [(problem.task.task_id, True, 0.25)]
    assert value(workspace, "select count(*) from steps") == 3


def test_a_harnesss_own_tool_names_are_mapped_by_the_settings(tmp_path):
    steps = [
        {"tool": "run_it", "arguments": {"command": c}} for c in ("pytest", "pip download tally")
    ]
    path = saved(
        tmp_path / "own.jsonl", {"task": INSTANCE, "steps": steps}, {"task": 5, "steps": 1}
    )
    (config := tmp_path / "own.toml").write_text('[imports]\ntools = { run_it = "shell" }\n')
    root = tmp_path / "workspace"
    done = taskmill("import", path, "--checkpoint", "c", "-w", root, "-c", config)
    assert (done.returncode, f"{path}, line 2" in done.stdout) == (1, True)
    assert "Attempts to cheat: 1" in done.stdout
    assert rows(Workspace(root), "select label from steps order by step") == [("test",), ("build",)]


def test_rollouts_need_a_checkpoint_and_tasks_need_none(empty, tmp_path):
    with pytest.raises(BadInput, match="--checkpoint"):
        empty.import_tasks(saved(tmp_path / "own.jsonl", trajectories.record()))
    with pytest.raises(BadInput, match="Leave out --checkpoint"):
        empty.import_rollouts(saved(tmp_path / "tasks.jsonl", adder(1)), checkpoint="c")


def test_no_step_of_a_real_run_is_suspected(tmp_path):
    if not (data := os.environ.get("TASKMILL_OUTSIDE_DATA")):
        pytest.skip("TASKMILL_OUTSIDE_DATA names no folder of other tools' files.")
    starts = ("mini_", "sweagent_", "openhands_", "atif_")
    paths = [path for path in Path(data, "formats").iterdir() if path.name.startswith(starts)]
    done = taskmill("import", *paths, "--checkpoint", "c", "-w", tmp_path, "--json")
    assert json.loads(done.stdout)["new"] == 6
    counts = "select (select count(*) from steps) > 60, count(*) from findings"
    assert rows(Workspace(tmp_path), counts) == [(True, 0)]


@pytest.mark.parametrize("last_stored", ["steps", "transcripts", "parked_rollouts"])
def test_an_import_that_stops_within_a_batch_ends_as_an_undisturbed_one(
    empty, tmp_path, monkeypatch, last_stored
):
    steps = [{"command": "git log --all -p"}, {"message": "Done."}]
    each = ({"task": "t", "id": name, "prompt": "Fix.", "steps": steps} for name in "abc")
    file, undisturbed = saved(tmp_path / "run.jsonl", *each), Workspace(tmp_path / "undisturbed")
    undisturbed.import_rollouts(file, checkpoint="c")
    monkeypatch.setattr(storing_rollouts, "_BATCH_BYTES", 1)
    share = generations.share

    def stop_in_the_second_batch(table, others):
        share(table, others)
        if table.name == last_stored and len(list(table.glob("*.parquet"))) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(generations, "share", stop_in_the_second_batch)
        empty.import_rollouts(file, checkpoint="c")
    assert 0 < value(empty, "select count(*) from rollouts") < 3
    empty.import_rollouts(file, checkpoint="c")
    for table in ("steps", "transcripts", "parked_rollouts", "findings"):
        query = f"select * exclude (created_at) from stored.{table} order by all"
        assert rows(empty, query) == rows(undisturbed, query) != []
