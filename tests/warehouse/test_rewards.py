import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_rows import verdict

from taskmill.warehouse import records as r
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.query import connect
from taskmill.warehouse.store import Store


def rollout(name, outcome, cost=0.1, tokens=100, overlay=None, group="g"):
    shared = {"group_id": group, "group_index": 0, "task_id": "t", "checkpoint": "c", "patch": b""}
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


def store_in(folder):
    store = Store(Layout(folder))
    names = ("source", "repo_id", "environment_id", "kind", "shape")
    task = r.Task(task_id="t", keys=(), **dict.fromkeys(names, ""))
    store.append([task, r.Calibration(sequence=1, effort="low", cost_penalty=2, calibrated=False)])
    return store


@pytest.fixture
def ask(tmp_path):
    store = store_in(tmp_path)

    def ask(rows, columns, view="advantages"):
        store.append(rows)
        with connect(store.layout, only_for=view) as connection:
            return connection.sql(f"select {columns} from {view} order by rollout_id").fetchall()

    return ask


def test_advantages_match_a_case_worked_by_hand(ask):
    rows = [*rollout("a", "pass", 0.1, 100), *rollout("b", "fail", 0.2, 300)]
    # Rewards are 1 - 0.2 and 0 - 0.4, so the baseline is (0.8 * 100 - 0.4 * 300) / 400.
    first, second = ask(rows, "reward, baseline, advantage")
    assert (*first, *second) == pytest.approx((0.8, -0.1, 0.9, -0.4, -0.1, -0.3))


def test_the_plain_mean_can_be_chosen_and_both_baselines_stay_in_view(ask):
    rows = [*rollout("a", "pass", 0.1, 100), *rollout("b", "fail", 0.2, 300)]
    columns = "baseline, advantage, length_baseline, mean_baseline"
    first, second = ask([*rows, r.BaselineChoice(sequence=1, kind="mean")], columns)
    assert (*first, *second) == pytest.approx((0.2, 0.6, -0.1, 0.2, 0.2, -0.6, -0.1, 0.2))


def test_groups_without_signal_are_marked_and_have_no_advantage_at_all(ask):
    rows = [
        *rollout("a1", "pass", group="alone"),
        *rollout("b1", "pass", 0.1 + 0.2, 7, group="equal but for rounding"),
        *rollout("b2", "pass", 0.3, 11, group="equal but for rounding"),
        *rollout("c1", "pass", 0.1, group="a millionth of a dollar apart"),
        *rollout("c2", "pass", 0.100001, group="a millionth of a dollar apart"),
        *rollout("d1", "pass", None, group="unknown"),
    ]
    found = ask(rows, "no_signal, sign(advantage)")
    assert found == [(True, 0), (True, 0), (True, 0), (False, 1), (False, -1), (None, None)]


def test_a_success_with_no_reward_does_not_hide_that_the_rest_only_reward_quitting(ask):
    rows = [*rollout("a", "pass", None), *rollout("b", "fail", 0.1), *rollout("c", "fail", 0.2)]
    assert ask(rows, "all_failed") == [(True,)] * 3


ATTEMPT = st.tuples(
    st.sampled_from(["pass", "fail", "error"]),
    st.none() | st.floats(0, 50),
    st.none() | st.integers(0, 200_000),
)


@settings(max_examples=5, deadline=None, database=None, derandomize=True)
@given(st.lists(st.lists(ATTEMPT, min_size=1, max_size=8), min_size=20, max_size=20))
def test_a_groups_advantages_sum_to_zero_under_their_weights(tmp_path_factory, groups):
    store = store_in(tmp_path_factory.mktemp("groups"))
    store.append(
        row
        for number, group in enumerate(groups)
        for index, attempt in enumerate(group)
        for row in rollout(f"{number}/{index}", *attempt, group=str(number))
    )
    query = """
        select group_id, count(reward), sum(advantage * trainable_tokens),
            sum(reward - mean_baseline), min(advantage), max(advantage)
        from advantages group by all
    """
    with connect(store.layout, only_for=query) as connection:
        found = {int(name): rest for name, *rest in connection.sql(query).fetchall()}
    for number, group in enumerate(groups):
        scored = [n or 0 for outcome, cost, n in group if outcome != "error" and cost is not None]
        count, weighted, plain, least, most = found.get(number, [0, None, None, None, None])
        assert count == len(scored)
        assert plain == (pytest.approx(0, abs=1e-9) if scored else None)
        if sum(scored):
            assert weighted / sum(scored) == pytest.approx(0, abs=2e-9)
            assert least <= 1e-9 and most >= -1e-9
        else:
            assert most is None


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
