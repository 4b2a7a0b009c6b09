import logging
import shutil

import pyarrow.parquet as pq
import pytest
from helpers import context_of, rows
from reports import words_of
from typer.testing import CliRunner

from taskmill.api import Workspace
from taskmill.api.rewarding import store_cost_penalties
from taskmill.api.settings import Settings
from taskmill.api.terms import terms_of
from taskmill.cli.commands import app
from taskmill.warehouse import records as r
from taskmill.warehouse.errors import BadInput, Refused

# Of 20 tasks, so that the rate is c / (c + 1), whose slope is 1 / (c + 1) ** 2.
LEVELS = {"low": (1, 10), "medium": (3, 15), "high": (9, 18)}
SLOPES = [0.25, 0.0625, 0.01]


def attempt(checkpoint, effort, task, outcome, cost, name="", **more):
    group = f"{checkpoint}/{effort}/{task}"
    shared = {"rollout_id": group + name, "task_id": f"t{task}", "checkpoint": checkpoint}
    versions = {"verifier_version": 1, "attempt": 1, "grader_version": 1}
    return [
        r.Rollout(
            **shared,
            **more,
            group_id=group,
            effort=effort,
            shown_version=1,
            patch=b"",
            cost_usd=cost,
        ),
        r.Verdict(rollout_id=group + name, **versions, outcome=outcome, reason="", seconds=0),
    ]


def sampled(name, tasks=20, parent=None):
    found = [r.Checkpoint(checkpoint=name, is_language_model=name != "search", parent=parent)]
    for effort, (cost, solved) in LEVELS.items():
        for task in range(tasks):
            outcome = "pass" if task < solved else "fail"
            found += attempt(name, effort, task, outcome, cost, nominal_cost=name == "search")
    return found


def holding(root, *records):
    workspace = Workspace(root, Settings())
    blank = dict.fromkeys(("source", "repo_id", "environment_id", "kind", "shape"), "")
    tasks = [r.Task(task_id=f"t{number}", keys=(), **blank) for number in range(21)]
    first = {"verifier_version": 1, "parent_version": None, "statement": "", "reason": ""}
    context_of(workspace).store.append(
        [*tasks, *(r.Verifier(task_id=task.task_id, **first) for task in tasks), *records]
    )
    return workspace


def under(workspace, **reward):
    """As the next grading leaves it, with these settings."""
    other = Workspace(workspace.root, Settings.model_validate({"reward": reward}))
    store_cost_penalties(context_of(other))
    return context_of(other).fetch("calibration")


def column(found, name):
    return [row[name] for row in found]


def test_the_slopes_become_lambda_once_and_outlast_the_settings(tmp_path, caplog, monkeypatch):
    workspace = holding(tmp_path, *sampled("base"), *sampled("tuned", parent="base"))
    assert column(under(workspace), "lambda") == [20, 10, 5]
    assert workspace.frontier(dry_run=True).calibration is None
    results = [workspace.frontier(), workspace.frontier()]
    assert [(result.calibration, result.is_new) for result in results] == [(2, True), (2, False)]
    monkeypatch.setattr(logging.getLogger("taskmill"), "propagate", True)
    found = under(workspace)
    assert not caplog.text
    assert under(workspace, **{"lambda": {"low": 7}}) == found
    assert "taskmill frontier --reset" in caplog.text
    assert column(found, "lambda") == SLOPES
    assert {(x["calibration"], x["checkpoint"], x["calibrated"]) for x in found} == {
        (2, "base", True)
    }
    reward = "select reward from advantages where rollout_id = 'base/medium/0'"
    assert rows(workspace, reward) == [(1 - 3 * 0.0625,)]

    workspace.frontier(lambdas={"high": 3})
    assert column(under(workspace), "checkpoint") == ["base", "base", None]
    workspace.frontier(reset=True)
    under(workspace, **{"lambda": {"high": 1}})
    history = "select \"lambda\", origin from calibration_history where effort = 'high'"
    assert rows(workspace, f"{history} order by calibration") == [
        *[(5, "settings"), (0.01, "frontier"), (3, "given"), (5, "settings"), (1, "settings")]
    ]


def test_tasks_weigh_alike_and_only_plain_rollouts_on_shared_tasks_count(tmp_path):
    others = [
        *attempt("base", "low", 0, "pass", 1, "again"),
        *attempt("base", "low", 1, "error", 50, "fault"),
        *attempt("base", "low", 2, "fail", None, "unpriced"),
        *attempt("base", "low", 3, "fail", 50, "overlaid", overlay_id="o"),
        *attempt("base", "low", 20, "fail", 50),
    ]
    found = holding(tmp_path, *sampled("base"), *others).frontier(dry_run=True).frontier
    assert [point.slope.value for point in found.points] == pytest.approx(SLOPES, 1e-5)
    assert (found.tasks, found.rollouts, list(found.left_out.values())) == (20, 61, [1, 1, 1])


def test_too_little_data_is_refused_and_given_values_are_taken(tmp_path):
    workspace = holding(tmp_path, *sampled("search"), *sampled("base", tasks=9))
    with pytest.raises(Refused, match=r"(?s)base has 9 at low.*--lambda low="):
        workspace.frontier()
    for wrong in ({"low": -1}, {"low": float("nan")}, {"lowest": 1}):
        with pytest.raises(BadInput):
            workspace.frontier(lambdas=wrong)
    assert context_of(workspace).fetch("calibration") == []
    done = CliRunner().invoke(app, ["frontier", "--lambda", "low=2.5,high=0", "-w", str(tmp_path)])
    assert "Calibration 1 is now in force" in done.output
    assert column(under(workspace, **{"lambda": {"medium": 4}}), "lambda") == [2.5, 4, 0]


def test_the_base_is_not_guessed_among_unrelated_models(tmp_path):
    with pytest.raises(BadInput, match="--checkpoint: a, b"):
        holding(tmp_path, *sampled("a"), *sampled("b")).frontier()


def test_a_lambda_from_nominal_costs_is_marked_wherever_it_shows(tmp_path, caplog, monkeypatch):
    workspace = holding(tmp_path / "w", *sampled("search"), *sampled("<script>"))
    arguments = ["frontier", "--checkpoint", "search", "-w", str(workspace.root)]
    done = CliRunner().invoke(app, [*arguments, "--plot", str(tmp_path / "plot.svg")])
    assert done.output.count("from the nominal costs of search") == 3
    plot = (tmp_path / "plot.svg").read_text()
    assert "search (20 tasks, nominal costs)" in plot and "medium, λ = 0.0625" in plot
    monkeypatch.setattr(logging.getLogger("taskmill"), "propagate", True)
    assert all(column(under(workspace), "nominal"))
    assert "nominal costs of search" in caplog.text
    marks = "select distinct nominal_lambda, calibrated from advantages"
    assert rows(workspace, marks) == [(True, False)]
    page = words_of(workspace)
    assert page.count("from the nominal costs of search") == 3
    assert "&lt;script&gt; (20 tasks)" in page and "<script>" not in page


def test_an_older_workspace_keeps_its_calibration_and_follows_the_baseline_setting(tmp_path):
    workspace = holding(tmp_path, *sampled("base", tasks=1))
    under(workspace)
    shutil.rmtree(tmp_path / "tables/baseline_choices")
    for part in (tmp_path / "tables/calibrations").iterdir():
        old = ["sequence", "effort", "cost_penalty", "calibrated", "created_at"]
        pq.write_table(pq.read_table(part, columns=old), part)
    for kind in ("mean", "length"):
        found = under(workspace, baseline=kind)
        assert {(x["calibration"], x["origin"], x["nominal"]) for x in found} == {
            (1, "settings", False)
        }
        assert rows(workspace, "select distinct baseline_kind from advantages") == [(kind,)]


def test_a_lambda_is_calibrated_only_at_the_prices_that_it_was_fitted_at(tmp_path, caplog):
    workspace = holding(tmp_path, *sampled("base"))
    workspace.frontier("base")
    workspace.add_checkpoint("cheap", prompt_price=0.01, output_price=0.01)
    for base, calibrated in ((None, True), ("cheap", False)):
        terms = terms_of(context_of(workspace), base)
        assert {level.calibrated for level in terms.levels} == {calibrated}
    assert "fitted at the prices of base" in caplog.text
