"""Token efficiency: the tokens that the baseline needed to reach a loss, over a mix's."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

Points = list[tuple[float, float]]  # tokens and loss

_SPIKE = 3  # times the usual change from one evaluation to the next


@dataclass(frozen=True)
class Curve:
    name: str
    logged: Points
    fitted: Points  # whose loss only falls


@dataclass(frozen=True)
class Ratio:
    loss: float
    baseline_tokens: float
    tokens: float
    efficiency: float


@dataclass(frozen=True)
class MixEfficiency:
    name: str
    points: list[Ratio]  # at each loss of either curve that both pass through, highest first
    overall: float | None  # the geometric mean over the logarithm of the baseline's tokens
    best_loss: float

    @property
    def final(self) -> Ratio | None:
        return self.points[-1] if self.points else None


def curve_of(name: str, losses: Mapping[float, float]) -> Curve:
    """An isotonic fit by medians, which leaves a curve that only falls as it is."""
    logged = sorted(losses.items())
    calm = _without_spikes(logged)
    blocks: list[tuple[list[float], list[float]]] = []
    for tokens, loss in calm[: _end_of_descent([loss for _, loss in calm])]:
        counts, values = [tokens], [loss]
        while blocks and _middle(blocks[-1][1]) < _middle(values):
            earlier = blocks.pop()
            counts, values = earlier[0] + counts, sorted(earlier[1] + values)
        blocks.append((counts, values))
    fitted: Points = []
    for counts, values in blocks:
        # On a plateau, the loss was reached at its start.
        if not fitted or _middle(values) < fitted[-1][1]:
            fitted.append((_middle(counts), _middle(values)))
    return Curve(name, logged, fitted)


def _without_spikes(logged: Points) -> Points:
    changes = [abs(after - before) for (_, before), (_, after) in pairwise(logged)]
    margin, calm = _SPIKE * statistics.median(changes or [0]), logged[:1]
    for tokens, loss in logged[1:]:
        # Against three, or one lucky evaluation would make spikes of all that follow.
        if loss <= max(earlier for _, earlier in calm[-3:]) + margin:
            calm.append((tokens, loss))
    return calm


def _end_of_descent(losses: list[float]) -> int:
    """What follows the lowest stretch is overfitting or divergence, and would lift the fit."""
    inner = [statistics.median(losses[at - 1 : at + 2]) for at in range(1, len(losses) - 1)]
    smooth = [*losses[:1], *inner, *losses[1:][-1:]]
    return len(smooth) - smooth[::-1].index(min(smooth))


def _middle(ordered: list[float]) -> float:
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def efficiency_of(mix: Curve, baseline: Curve) -> MixEfficiency:
    """Only at losses that lie between two evaluations of each run, or at one."""
    highest = min(mix.fitted[0][1], baseline.fitted[0][1])
    lowest = max(mix.fitted[-1][1], baseline.fitted[-1][1])
    every = {loss for _, loss in (*mix.fitted, *baseline.fitted)}
    losses = sorted((loss for loss in every if lowest <= loss <= highest), reverse=True)
    needed = zip(losses, _tokens_at(losses, baseline), _tokens_at(losses, mix), strict=True)
    points = [Ratio(loss, theirs, own, theirs / own) for loss, theirs, own in needed]
    overall = points[0].efficiency if points else None
    if len(points) > 1:
        x, y = np.log([[point.baseline_tokens, point.efficiency] for point in points]).T
        overall = math.exp(np.trapezoid(y, x) / (x[-1] - x[0])) if x[-1] > x[0] else overall
    return MixEfficiency(mix.name, points, overall, mix.fitted[-1][1])


def _tokens_at(losses: list[float], curve: Curve) -> list[float]:
    """Between two evaluations, the loss is taken as a line in the logarithm of the tokens."""
    tokens, known = np.array(curve.fitted[::-1]).T
    between: list[float] = np.exp(np.interp(losses, known, np.log(tokens))).tolist()
    exact = {loss: count for count, loss in curve.fitted}
    return [exact.get(loss, count) for loss, count in zip(losses, between, strict=True)]
