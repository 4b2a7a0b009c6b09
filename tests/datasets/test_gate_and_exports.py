import json
import shutil
from dataclasses import replace

import pytest
from helpers import context_of, copy_of, rows, value

from taskmill.api import BadInput, Refused
from taskmill.api.exporting import export_latest
from taskmill.datasets.quality import RULES, SUBJECTS, run_checks
from taskmill.warehouse.query import named_query
from taskmill.warehouse.records import Task, TaskEvent, Verifier

# For each column that a rule looks at, a value that breaks the rule.
DEFECTS = {
    "had_witness": False,
    "is_proved": False,
    "id": "same",
    "is_near_duplicate": True,
    **dict.fromkeys(("has_reproduction", "has_split", "environment_exists", "task_exists"), False),
    "tests_in_both_lists": 1,
    "outcome": "error",
    "cost_usd": -1.0,
    "repository_share": 1.0,
}


@pytest.fixture
def workspace(sampled, tmp_path):
    return copy_of(sampled, tmp_path / "workspace")


def frames(workspace):
    with workspace.connect() as connection:
        return {name: connection.sql(named_query(f"gate_{name}")).df() for name in SUBJECTS}


def plant_copy(workspace, **fields):
    store = context_of(workspace).store
    task = store.read(Task)[0]
    verifier = replace(store.read(Verifier, task_id=task.task_id)[0], task_id="copy")
    store.append([verifier, replace(task, task_id="copy", **fields)])
    return task


def test_a_sound_pool_passes_and_is_not_checked_twice(workspace):
    gate = workspace.validate()
    assert gate.passed
    assert [check.name for check in gate.checks if not check.passed] == [
        "No repository is over half"
    ]
    assert workspace.validate() == gate
    assert value(workspace, "select count(*) from checks") == len(RULES)


def test_every_rule_can_fail(workspace):
    given = frames(workspace)
    empty = {name: frame.iloc[:0] for name, frame in given.items()}
    for rule in (rule for rule in RULES if "column" in rule.options):
        column = rule.options["column"]
        given[rule.subject].loc[:2, column] = DEFECTS.get(column, 0)
    checks = run_checks(given, 1) + run_checks(empty, 2)
    assert {check.name for check in checks if not check.passed} == {rule.name for rule in RULES}


def test_a_failed_gate_names_the_rows_and_keeps_the_last_export(workspace):
    latest = export_latest(context_of(workspace)).folder
    good = latest.resolve()
    task = plant_copy(workspace)
    offenders = [sorted(check.offenders) for check in workspace.validate().failures]
    assert offenders == [sorted((task.task_id, "copy"))]
    with pytest.raises(Refused, match="near-duplicates"):
        export_latest(context_of(workspace))
    assert latest.resolve() == good


def test_a_replaced_export_is_not_loaded_from_the_cache(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    from datasets import load_dataset

    for effort in ("low", "high"):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        folder = workspace.export("verl", tmp_path / "out", efforts=[effort]).folder
        found = load_dataset(str(folder), "train", split="train", cache_dir=tmp_path / "cache")
        assert set(found["effort"]) == {effort}


def test_datasets_opens_the_export_and_its_rewards_add_up(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    from datasets import load_dataset

    folder = workspace.export("hf", tmp_path / "out").folder
    tasks, overlays, rollouts = (
        load_dataset(str(folder), name, split="train").to_polars()
        for name in ("tasks", "overlays", "rollouts")
    )
    assert (len(tasks), len(overlays)) == (3 * (20 + 10), 10)
    assert not {"reference_patch", "fail_to_pass", "witness_patch"} & {
        *tasks.columns,
        *overlays.columns,
    }
    assert not rollouts["calibrated"].any()
    for _, group in rollouts.group_by("group_id"):
        assert group["success"].any()
        assert (group["advantage"] * group["trainable_tokens"]).sum() == pytest.approx(0, abs=1e-9)
    assert json.loads((folder / "manifest.json").read_text())["rows"]["rollouts"] == len(rollouts)
    with pytest.raises(BadInput, match="already there"):
        workspace.export("hf", folder)


def test_failed_groups_are_exported_only_on_request(workspace):
    kept, default = workspace.export("hf", keep_failed_groups=True), workspace.export("hf")
    failed = value(workspace, "select count(*) from advantages where all_failed")
    assert failed > 0
    assert (kept.rows["rollouts"], default.rows["rollouts"]) == (90, 90 - failed)
    assert list(default.left_out["the rollouts"].values()) == [failed]
    assert sorted((workspace.root / "exports").iterdir()) == sorted([kept.folder, default.folder])


def test_a_quarantined_task_reaches_no_export(workspace):
    task_id = value(workspace, "select min(task_id) from graded_rollouts where success")
    event = TaskEvent(
        task_id=task_id, sequence=1, status="quarantined", verifier_version=1, reason=""
    )
    context_of(workspace).store.append([event])
    folder = workspace.export("hf").folder
    every = f"read_parquet('{folder}/*.parquet', union_by_name = true)"
    exported = {found for (found,) in rows(workspace, f"select task_id from {every}")}
    assert len(exported) == 19
    assert task_id not in exported
    assert task_id not in (folder / "manifest.json").read_text()


def test_a_changed_lambda_changes_the_rewards(sampled, tmp_path):
    free = copy_of(
        sampled, tmp_path / "free", reward={"lambda": {"low": 0, "medium": 0, "high": 0}}
    )
    free.export("hf")
    assert sorted(rows(free, "select distinct reward from advantages")) == [(0,), (1,)]


def test_the_report_shows_repository_text_as_text(workspace):
    plant_copy(workspace, repo_id="<script>alert(1)</script>")
    page = workspace.report().read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "The quality gate fails" in page
    assert "not a language model" in page
