import json
import shutil
from dataclasses import replace

import pytest
from helpers import context_of, copy_of, parts, rows, settings, value

from taskmill.api import BadInput, Refused, Workspace
from taskmill.api.exporting import export_latest
from taskmill.warehouse.records import Task, TaskEvent, Verifier

NONE_MAY_BE_BAD = {"max_bad_share": 0}


@pytest.fixture
def workspace(sampled, tmp_path):
    return copy_of(sampled, tmp_path / "workspace")


def plant_copy(workspace):
    store = context_of(workspace).store
    task = store.read(Task)[0]
    verifier = replace(store.read(Verifier, task_id=task.task_id)[0], task_id="copy")
    store.append([verifier, replace(task, task_id="copy")])


def test_a_sound_pool_passes_and_is_not_checked_twice(workspace):
    gate = workspace.validate()
    assert gate.passed
    failed = [check.name for check in gate.checks if not check.passed]
    extreme = "select avg((solve_rate in (0, 1))::int) from difficulty where rollouts >= 4"
    lopsided = ["difficulty"] * (value(workspace, extreme) > 0.5)
    assert failed == [*lopsided, "source_share", "kind_share"]
    stored = parts(workspace)
    assert workspace.validate() == gate
    assert parts(workspace) == stored
    workspace.compact()
    assert workspace.validate() == gate
    assert value(workspace, "select count(*) from checks") == len(
        workspace.settings.quality.rules()
    )


def test_a_failed_gate_names_the_rows_and_keeps_the_last_export(workspace):
    latest = export_latest(context_of(workspace)).folder
    good, strict = latest.resolve(), Workspace(workspace.root, settings(quality=NONE_MAY_BE_BAD))
    plant_copy(workspace)
    assert [check.offenders for check in strict.validate().failures] == [("copy",)]
    with pytest.raises(Refused, match=r"1 of 21 tasks are bad.*no_duplicates.*--accept"):
        export_latest(context_of(strict))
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
