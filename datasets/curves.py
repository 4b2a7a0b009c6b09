"""A concave, non-decreasing curve through two or three points of cost and solve rate.

With cost and rate scaled so that the end points are (0, 0) and (1, 1), the curve's slope falls as
(1 + bend * x) ** -tail. A third point sets the bend. No three points can tell the tail.
Everything here works on many sets of points at once, along the first axis.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LOGARITHM, HYPERBOLA, EXPONENTIAL = 1, 2, math.inf
# As the second chord flattens, the first slope of an exact fit grows without bound.
_STEEPEST = 4  # times the first chord
_LEAST_BEND, _MOST_BEND = 1e-9, 1e6


@dataclass(frozen=True)
class Curves:
    start: Floats
    width: Floats
    floor: Floats
    rise: Floats
    bend: Floats
    tail: float

    def height(self, cost: Floats) -> Floats:
        return self.floor + self.rise * _height(self._scaled(cost), self.bend, self.tail)

    def slope(self, cost: Floats) -> Floats:
        return self.rise / self.width * _slope(self._scaled(cost), self.bend, self.tail)

    def _scaled(self, cost: Floats) -> Floats:
        return np.clip((cost - self.start) / self.width, 0, 1)


def candidates(costs: Floats, rates: Floats) -> list[Curves]:
    """The fit, and then the other shapes that the points allow just as well."""
    order = np.argsort(costs, axis=1, kind="stable")
    costs, rates = np.take_along_axis(costs, order, 1), np.take_along_axis(rates, order, 1)
    # Spending more can always do as well as spending less.
    rates = np.maximum.accumulate(rates, axis=1)
    start, floor = costs[:, :1], rates[:, :1]
    width, rise = np.maximum(costs[:, -1:] - start, 1e-300), rates[:, -1:] - floor
    rise = np.where(rise > 1e-12, rise, 0)
    if costs.shape[1] == 2:
        # This bend makes the rate a line in log(cost), or with the next tail in 1 / cost.
        bend = np.maximum(width / np.maximum(start, width / 100), _LEAST_BEND)
        shapes = [(bend, LOGARITHM), (bend, HYPERBOLA), (np.full_like(bend, _LEAST_BEND), 1)]
    else:
        x, y = (costs[:, 1:2] - start) / width, (rates[:, 1:2] - floor) / np.maximum(rise, 1e-12)
        shapes = [(_bend(x, y, tail), tail) for tail in (HYPERBOLA, LOGARITHM, EXPONENTIAL)]
    return [Curves(start, width, floor, rise, bend, tail) for bend, tail in shapes]


def _bend(x: Floats, y: Floats, tail: float) -> Floats:
    """By bisection. A point under the chord gives a line, which mixing the other two attains."""
    low, high = np.full_like(x, _LEAST_BEND), np.full_like(x, _MOST_BEND)
    for _ in range(28):
        bend = np.sqrt(low * high)
        height = _height(x, bend, tail)
        is_short = (height < y) & (_slope(0 * x, bend, tail) * x < _STEEPEST * height)
        low, high = np.where(is_short, bend, low), np.where(is_short, high, bend)
    return low


def _height(x: Floats, bend: Floats, tail: float) -> Floats:
    if tail == LOGARITHM:
        return np.log1p(bend * x) / np.log1p(bend)
    if tail == HYPERBOLA:
        return x * (1 + bend) / (1 + bend * x)
    return np.expm1(-bend * x) / np.expm1(-bend)


def _slope(x: Floats, bend: Floats, tail: float) -> Floats:
    if tail == LOGARITHM:
        return bend / (1 + bend * x) / np.log1p(bend)
    if tail == HYPERBOLA:
        return (1 + bend) / (1 + bend * x) ** 2
    return -bend * np.exp(-bend * x) / np.expm1(-bend)
