import numpy as np
import pytest
from frontiers import COSTS, EFFORTS, simulate, true_slopes
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.datasets.curves import candidates
from taskmill.datasets.frontier import fit
from taskmill.warehouse.errors import Refused


def fitted(costs, rates):
    """Ten tasks that are all alike."""
    return fit(EFFORTS[: len(costs)], np.tile(costs, (10, 1)), np.tile(rates, (10, 1)))


def slopes(costs, rates):
    return [point.slope.value for point in fitted(costs, rates)[0]]


def test_slopes_match_a_case_worked_by_hand():
    # c / (c + 1) has the slope 1 / (c + 1) ** 2.
    assert slopes([1, 3, 9], [0.5, 0.75, 0.9]) == pytest.approx([1 / 4, 1 / 16, 1 / 100], 1e-5)


def test_efforts_may_cost_in_any_order():
    assert slopes([3, 9, 1], [0.75, 0.9, 0.5]) == pytest.approx([1 / 16, 1 / 100, 1 / 4], 1e-5)


def test_a_point_under_the_chord_gives_the_chords_slope():
    assert slopes([1, 3, 5], [0.2, 0.1, 0.6]) == pytest.approx([0.1] * 3)


def test_a_dominated_point_does_not_flatten_the_rise_before_it():
    points, _, _ = fitted([1, 4, 16], [0.2, 0.5, 0.1])
    assert [point.dominated for point in points] == [False, False, True]
    assert [point.slope.value for point in points] == pytest.approx([0.32, 0.02, 0.00125], 1e-5)


def test_a_frontier_that_only_falls_has_no_slope():
    assert slopes([1, 4, 16], [0.6, 0.5, 0.1]) == [0, 0, 0]


def test_two_points_lie_on_a_logarithm_and_the_interval_holds_their_chord():
    points, _, _ = fitted([1, np.e], [0.2, 0.5])
    assert [point.slope.value for point in points] == pytest.approx([0.3, 0.3 / np.e])
    assert [points[0].slope.low, points[1].slope.high] == pytest.approx([0.3 / (np.e - 1)] * 2)


def test_levels_of_like_cost_are_one_point():
    points, merged, _ = fitted([1, 3.99, 4.01], [0.2, 0.4, 0.6])
    assert merged == [["medium", "high"]]
    assert points[2].slope.value == pytest.approx(0.3 / np.log(4) / 4)


@pytest.mark.parametrize("costs", [[0, 0, 0], [1, 1.01, 1.02]])
def test_without_a_difference_in_cost_there_is_no_slope_to_give(costs):
    with pytest.raises(Refused, match="cannot be told apart"):
        fitted(costs, [0.1, 0.2, 0.3])


@settings(max_examples=60, deadline=None, database=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0, 100), st.floats(0, 1)), min_size=2, max_size=3))
def test_every_curve_is_concave_never_falls_and_has_the_slope_that_it_claims(points):
    costs, rates = np.array(points).T
    costs[0] += 0.01 + costs[1]
    along = np.linspace(costs.min(), costs.max(), 30)
    for curve in candidates(costs[None], rates[None]):
        slope, chords = curve.slope(along)[0], np.diff(curve.height(along)[0]) / np.diff(along)
        assert (slope >= 0).all()
        assert (slope[:-1] + 1e-8 >= chords).all() and (chords >= slope[1:] - 1e-8).all()


@pytest.mark.parametrize(
    ("shape", "error"), [("line", 0.1), ("hyperbola", 0.1), ("logarithm", 0.35)]
)
def test_lambda_is_recovered_from_a_simulated_frontier(shape, error):
    points, _, _ = fit(EFFORTS, *simulate(shape, 3000, np.random.default_rng(0)))
    assert [point.cost_usd.value for point in points] == pytest.approx(COSTS, rel=0.05)
    for point, truth in zip(points, true_slopes(shape), strict=True):
        assert point.slope.value == pytest.approx(truth, rel=error)
        assert point.slope.low <= truth <= point.slope.high < 2 * truth


def test_the_bootstrap_keeps_a_tasks_levels_together():
    # Tasks differ widely, and each gains exactly 0.01 for a dollar.
    costs = np.tile([1.0, 2, 3], (20, 1))
    points, _, _ = fit(EFFORTS, costs, np.linspace(0, 0.9, 20)[:, None] + costs / 100)
    assert points[1].solve_rate.high - points[1].solve_rate.low > 0.2
    assert (points[1].slope.low, points[1].slope.high) == pytest.approx((0.01, 0.01), 1e-4)
