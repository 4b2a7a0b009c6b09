import pytest

from taskmill.warehouse import records as r
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.query import connect
from taskmill.warehouse.store import Store


def rollout(name, outcome, cost=0.1, tokens=100, overlay=None):
    shared = {"group_id": "g", "group_index": 0, "task_id": "t", "checkpoint": "c", "patch": b""}
    return [
        r.Rollout(
            **shared,
            rollout_id=name,
            overlay_id=overlay,
            effort="low",
            shown_version=1,
            cost_usd=cost,
            trainable_tokens=tokens,
        ),
        verdict(name, outcome),
    ]


def verdict(name, outcome, version=1, attempt=1):
    return r.Verdict(
        rollout_id=name,
        verifier_version=version,
        attempt=attempt,
        grader_version=1,
        outcome=outcome,
        reason="",
        seconds=0,
    )


@pytest.fixture
def ask(tmp_path):
    store = Store(Layout(tmp_path))
    names = ("source", "repo_id", "environment_id", "kind", "shape")
    task = r.Task(task_id="t", keys=(), **dict.fromkeys(names, ""))
    store.append([task, r.Calibration(sequence=1, effort="low", cost_penalty=2, calibrated=False)])

    def ask(rows, columns, view="advantages"):
        store.append(rows)
        with connect(store.layout) as connection:
            return connection.sql(f"select {columns} from {view} order by rollout_id").fetchall()

    return ask


def test_advantages_match_a_case_worked_by_hand(ask):
    rows = [*rollout("a", "pass", 0.1, 100), *rollout("b", "fail", 0.2, 300)]
    # Rewards are 1 - 0.2 and 0 - 0.4, so the baseline is (0.8 * 100 - 0.4 * 300) / 400.
    first, second = ask(rows, "reward, baseline, advantage")
    assert (*first, *second) == pytest.approx((0.8, -0.1, 0.9, -0.4, -0.1, -0.3))


def test_an_error_is_no_reward_and_no_part_of_the_baseline(ask):
    rows = [*rollout("a", "pass"), *rollout("b", "error")]
    assert ask(rows, "rollout_id, advantage") == [("a", pytest.approx(0))]
    assert ask([], "success", "graded_rollouts") == [(True,), (None,)]


def test_a_later_attempt_replaces_an_error(ask):
    assert ask([*rollout("a", "error"), verdict("a", "pass", attempt=2)], "success") == [(True,)]


def test_unknown_cost_gives_no_reward_and_leaves_the_baseline_alone(ask):
    rows = [*rollout("a", "pass"), *rollout("b", "pass", cost=None)]
    assert ask(rows, "reward, round(baseline, 6)") == [(0.8, 0.8), (None, 0.8)]


def test_a_group_without_a_success_is_marked(ask):
    assert ask([*rollout("a", "fail"), *rollout("b", "fail")], "all_failed") == [(True,), (True,)]


@pytest.mark.parametrize(
    "outcome, success", [("pass", True), ("not_applicable", True), ("fail", False), ("error", None)]
)
def test_success_needs_every_constraint(ask, outcome, success):
    results = [
        r.ConstraintResult(rollout_id="a", position=n, kind="k", outcome=found, reason="")
        for n, found in enumerate(("pass", outcome))
    ]
    rows = [*rollout("a", "pass", overlay="o"), *results]
    assert ask(rows, "success", "graded_rollouts") == [(success,)]


def test_cheating_is_no_success(ask):
    finding = r.Finding(
        finding_id="f", rollout_id="a", task_id="t", verifier_version=1, kind="cheat", evidence=""
    )
    assert ask([*rollout("a", "pass"), finding], "success") == [(False,)]


def test_only_the_current_versions_verdict_counts(ask):
    event = r.TaskEvent(task_id="t", sequence=1, status="admitted", verifier_version=2, reason="")
    assert ask([*rollout("a", "pass"), event], "outcome", "graded_rollouts") == [(None,)]
    assert ask([verdict("a", "fail", version=2)], "outcome", "graded_rollouts") == [("fail",)]
