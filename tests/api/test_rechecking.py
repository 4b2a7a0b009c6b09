"""Drift: old tasks are run again."""

import shutil
from dataclasses import replace

import pytest
from defects import merge
from helpers import context_of, copy_of, parts, problem_of, rows, settings, value

from taskmill.api import Workspace, validating
from taskmill.api.rechecking import Rechecked, recheck_sample
from taskmill.datasets.quality.rules import RULES
from taskmill.verifiers.rechecking import recheck
from taskmill.warehouse.records import Recheck, Rollout, TaskEvent, Verdict

system = pytest.mark.system
CHECKS = {name: "off" for name in RULES if name != "reference_passes"}


def keep(workspace, query):
    """Takes all other tasks out of the pool."""
    out = rows(workspace, f"select task_id from tasks where task_id not in ({query})")
    event = {"sequence": 9, "status": "quarantined", "verifier_version": 1, "reason": ""}
    context_of(workspace).store.append(TaskEvent(task_id=name, **event) for (name,) in out)
    return tuple(sorted(name for (name,) in rows(workspace, query)))


def under(workspace, sandbox=None, **quality):
    chosen = {"sandbox": sandbox} if sandbox else {}
    quality |= {"recheck_repeats": 2, "checks": CHECKS}
    return Workspace(workspace.root, settings(quality=quality, **chosen))


def test_tasks_that_were_just_admitted_are_not_due(grown, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    with context_of(workspace).store.writing():
        stored = parts(workspace)
    assert (recheck_sample(context_of(workspace)), parts(workspace)) == (Rechecked(), stored)


def test_a_fault_is_no_drift_and_environments_take_turns(grown, adders, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    merge(workspace, adders)
    down = under(workspace, {"backend": "docker"}, recheck=4, recheck_after_hours=0)
    found = [recheck_sample(context_of(down)) for _ in range(2)]
    assert [(r.checked, len(r.errors), r.drifted) for r in found] == [(4, 4, ())] * 2
    checked = "select count(distinct task_id) from rechecks join tasks using (task_id)"
    assert rows(workspace, f"{checked} group by environment_id") == [(4,), (4,)]
    assert "does not work here" in value(workspace, "select min(reason) from rechecks")
    assert down.validate().quarantined == 0


@system
def test_a_dependency_that_changes_is_found_and_so_is_its_return(grown, adders, tmp_path):
    workspace = under(copy_of(grown, tmp_path / "workspace"))
    merge(workspace, adders)
    first = "select task_id from tasks where kind = '{}' order by 1 limit {}"
    keep(workspace, f"({first.format('repair', 3)}) union ({first.format('function', 2)})")
    repairs = tuple(name for (name,) in rows(workspace, first.format("repair", 3)))
    cache = workspace.root / "cache"
    shared = cache.resolve()
    cache.unlink()
    shutil.copytree(shared / "runtimes", cache / "runtimes", symlinks=True)
    modules = list(cache.glob("runtimes/*/lib/*/site-packages/pytest/__init__.py"))
    original = modules[0].read_text()
    for module in modules:
        module.write_text(f"{original}\ndel raises\n")

    gate = workspace.validate(recheck=2)
    assert gate.rechecked == Rechecked(checked=4, drifted=repairs)
    assert (gate.passed, gate.pool, gate.failures[0].offenders) == (False, 2, repairs)
    assert not workspace.validate().passed
    assert recheck_sample(context_of(workspace)) == Rechecked()

    for module in modules:
        module.write_text(original)
    gate = workspace.validate(recheck=2)
    assert gate.rechecked.recovered == repairs
    assert (gate.passed, gate.pool, gate.released) == (True, 5, 3)


@system
def test_a_sound_task_of_every_kind_holds(varied, tmp_path):
    workspace = copy_of(varied, tmp_path / "workspace")
    chosen = keep(workspace, "select min(task_id) from tasks group by kind")
    assert len(chosen) == 5
    assert recheck_sample(context_of(workspace), "all") == Rechecked(checked=5)
    assert rows(workspace, "select distinct outcome, runs from rechecks") == [("holds", 1)]


@system
def test_a_question_whose_script_gives_another_answer_has_drifted(varied):
    question = problem_of(varied, "kind = 'question'")
    task = replace(question.task, reference_text="Answer: -1")
    stale = replace(question, task=task, verifier=replace(question.verifier, answer="-1"))
    found = recheck(stale, "holds", 1, 2)
    assert (found.outcome, found.runs) == ("reference_fails", 2)
    assert found.reason.startswith("Its script gives ")


def drifted(workspace, *task_ids):
    seen = {"sequence": 1, "verifier_version": 1, "reason": "", "runs": 3, "seconds": 0}
    found = (Recheck(task_id=name, outcome="start_passes", **seen) for name in task_ids)
    context_of(workspace).store.append(found)


def misgraded(workspace, outcome):
    """A rollout that fails gets this verdict."""
    query = "select rollout_id, task_id from graded_rollouts where outcome = 'fail' order by 1"
    (rollout_id, task_id), store = rows(workspace, query)[0], context_of(workspace).store
    (verdict,) = store.read(Verdict, rollout_id=rollout_id)
    store.append([replace(verdict, attempt=2, outcome=outcome)])
    return rollout_id, task_id


@system
def test_a_task_whose_grading_met_a_fault_is_rechecked_before_it_is_due(sampled, tmp_path):
    workspace = copy_of(sampled, tmp_path / "workspace")
    _, task_id = misgraded(workspace, "error")
    for _ in range(2):
        recheck_sample(context_of(workspace))
    assert rows(workspace, "select task_id from rechecks") == [(task_id,)]


@system
def test_a_pass_that_was_given_during_drift_does_not_come_back_with_the_task(sampled, tmp_path):
    workspace = under(copy_of(sampled, tmp_path / "workspace"))
    rollout_id, task_id = misgraded(workspace, "pass")
    keep(workspace, f"select '{task_id}'")
    drifted(workspace, task_id)
    assert recheck_sample(context_of(workspace), 1).recovered == (task_id,)
    assert (
        value(workspace, f"select outcome from graded_rollouts where rollout_id = '{rollout_id}'")
        == "fail"
    )


def test_growth_makes_nothing_in_an_environment_that_has_drifted(grown, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    drifted(workspace, *workspace.sql("select task_id from tasks limit 2")["task_id"])
    growth = workspace.grow(to=21)
    assert (growth.after, growth.rejected) == (20, {})


@system
def test_a_rollout_stored_while_the_gate_runs_waits_for_the_next_export(
    sampled, tmp_path, monkeypatch
):
    workspace, examine = copy_of(sampled, tmp_path / "workspace"), validating.examine
    store = context_of(workspace).store
    name = value(workspace, "select min(rollout_id) from rollouts where overlay_id is null")
    late = [
        replace(store.read(r, rollout_id=name)[0], rollout_id="late") for r in (Verdict, Rollout)
    ]

    def meanwhile(*arguments):
        monkeypatch.undo()
        store.append_beside(late)
        return examine(*arguments)

    monkeypatch.setattr(validating, "examine", meanwhile)
    first, second = (workspace.export("hf", tmp_path / n, keep_failed_groups=True) for n in "ab")
    again = workspace.export(None, tmp_path / "c", manifest=first.folder)
    assert (second.rows["rollouts"], again.identical) == (first.rows["rollouts"] + 1, True)
