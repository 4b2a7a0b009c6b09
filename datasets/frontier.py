"""A checkpoint's solve rate against its cost, and the slope of that at each effort level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..warehouse.errors import Refused
from ..warehouse.ids import digest
from .curves import Floats, candidates
from .intervals import Estimate, resampled_means

MIN_TASKS = 10
_APART = 1.1  # a slope between costs that are closer than this would be mostly noise

Cell = Mapping[str, Any]  # a row of frontier_cells.sql


@dataclass(frozen=True)
class Point:
    effort: str
    cost_usd: Estimate
    solve_rate: Estimate
    fitted_rate: float
    slope: Estimate
    dominated: bool  # a level that costs less solves as many


@dataclass(frozen=True)
class Frontier:
    checkpoint: str
    nominal: bool
    tasks: int
    task_set: str  # the same for the same tasks
    rollouts: int
    left_out: dict[str, int]  # rollouts, by reason
    points: list[Point]
    merged: list[
        list[str]
    ]  # levels that count as one point, since their costs cannot be told apart
    curve: list[tuple[float, float]]


def by_checkpoint(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    found: dict[str, list[Cell]] = {}
    for cell in cells:
        found.setdefault(cell["checkpoint"], []).append(cell)
    return found


def frontiers(cells: Iterable[Cell], base: str | None, most: int = 6) -> list[Frontier]:
    """Those that have enough data. Of too many, `base` and an even spread from first to last."""
    found = []
    for name, own in by_checkpoint(cells).items():
        try:
            found.append(frontier_of(name, own))
        except Refused:
            continue
    first = [one for one in found if one.checkpoint == base]
    rest = [one for one in found if one.checkpoint != base]
    places = np.linspace(0, len(rest) - 1, min(len(rest), most - len(first)))
    return first + [rest[round(place)] for place in places]


def frontier_of(checkpoint: str, cells: Sequence[Cell]) -> Frontier:
    """On the tasks that all its effort levels share. Raises Refused if that is too little."""
    levels: dict[str, dict[str, Cell]] = {}
    for cell in (cell for cell in cells if cell["rollouts"]):
        levels.setdefault(cell["effort"], {})[cell["task_id"]] = cell
    tasks = sorted(set.intersection(*map(set, levels.values()))) if levels else []
    used = sum(level[task]["rollouts"] for level in levels.values() for task in tasks)
    counts = {
        "with no verdict": sum(cell["without_verdict"] for cell in cells),
        "of unknown cost": sum(cell["without_cost"] for cell in cells),
        "on tasks that another level lacks": sum(cell["rollouts"] for cell in cells) - used,
    }
    left_out = {reason: count for reason, count in counts.items() if count}
    if len(levels) < 2 or len(tasks) < MIN_TASKS:
        sizes = ", ".join(f"{len(level)} at {effort} effort" for effort, level in levels.items())
        lost = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        raise Refused(
            f"A frontier needs {MIN_TASKS} tasks with verdicts and costs at two or more effort "
            f"levels. {checkpoint} has {sizes or 'none'}"
            + f", of which all levels share {len(tasks)}" * (len(levels) > 1)
            + f". Rollouts left out: {lost}" * bool(lost)
            + "."
        )
    costs, rates = (
        np.array([[level[task][name] for level in levels.values()] for task in tasks], float)
        for name in ("cost_usd", "solve_rate")
    )
    if not rates.any():
        raise Refused(f"{checkpoint} solves none of its {len(tasks)} tasks, so it has no frontier.")
    points, merged, curve = fit(list(levels), costs, rates)
    nominal = any(cell["nominal"] for cell in cells)
    return Frontier(
        checkpoint, nominal, len(tasks), digest(*tasks), used, left_out, points, merged, curve
    )


def fit(
    efforts: Sequence[str], costs: Floats, rates: Floats
) -> tuple[list[Point], list[list[str]], list[tuple[float, float]]]:
    """`costs` and `rates` have a row for each task and a column for each effort level."""
    both = np.hstack([costs, rates])
    # From here on the first row is the data's own means, and the others are the bootstrap's.
    cost, rate = np.hsplit(np.vstack([both.mean(0), resampled_means(both)]), 2)
    knots = _knots(cost)
    if len(knots) < 2:
        spent = ", ".join(f"${c:.3g} at {e}" for e, c in zip(efforts, cost[0], strict=True))
        raise Refused(f"The effort levels' costs cannot be told apart ({spent}), so no slope can.")
    x, y = (np.stack([means[:, knot].mean(1) for knot in knots], 1) for means in (cost, rate))
    shapes = candidates(x, y)
    slopes = [shape.slope(cost) for shape in shapes]
    points = [
        Point(
            effort,
            _estimate([cost[:, at]]),
            _estimate([rate[:, at]]),
            float(shapes[0].height(cost)[0, at]),
            _estimate([slope[:, at] for slope in slopes]),
            bool(((cost[0] < cost[0, at]) & (rate[0] >= rate[0, at] - 1e-12)).any()),
        )
        for at, effort in enumerate(efforts)
    ]
    along = x[0].min() + np.ptp(x[0]) * np.linspace(0, 1, 41) ** 2
    heights = candidates(x[:1], y[:1])[0].height(along)[0]
    merged = [[efforts[at] for at in sorted(knot)] for knot in knots if len(knot) > 1]
    return points, merged, list(zip(along.tolist(), heights.tolist(), strict=True))


def _knots(cost: Floats) -> list[list[int]]:
    """The levels in order of cost, with those together whose order is in doubt."""
    order = np.argsort(cost[0], kind="stable").tolist()
    knots = [order[:1]]
    for before, at in pairwise(order):
        is_sure = np.mean(cost[1:, at] > cost[1:, before]) >= 0.975
        if is_sure and cost[0, at] > _APART * cost[0, knots[-1]].mean():
            knots.append([])
        knots[-1].append(at)
    return knots


def _estimate(shapes: Sequence[Floats]) -> Estimate:
    """The first shape's value, in an interval that holds the interval of each."""
    value, ends = shapes[0][0], np.quantile(np.array(shapes)[:, 1:], [0.025, 0.975], axis=1)
    return Estimate(float(value), float(min(value, ends.min())), float(max(value, ends.max())))
