"""95% intervals for means over tasks. The task is the unit, since its rollouts go together."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Z, _RESAMPLES = 1.959964, 4000
_MIN_TASKS = 5  # below this a bootstrap's interval is far too narrow


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None


def rate(values: Sequence[float]) -> Estimate:
    """Wilson's, which has a width even when nothing was solved. It is wide for fractions."""
    n, mean = len(values), statistics.fmean(values)
    centre, scale = mean + _Z**2 / (2 * n), 1 + _Z**2 / n
    half = _Z * math.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2))
    return Estimate(mean, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def rate_difference(differences: Sequence[float]) -> Estimate:
    """Agresti and Min's for pairs: half a task is added to each way in which two can fare."""
    n, mean = len(differences) + 2, statistics.fmean(differences)
    centre = sum(differences) / n
    half = _Z * math.sqrt(((sum(d * d for d in differences) + 1) / n - centre**2) / n)
    return Estimate(mean, max(-1, min(mean, centre - half)), min(1, max(mean, centre + half)))


def mean(values: Sequence[float]) -> Estimate:
    """By a percentile bootstrap, with a fixed seed."""
    if len(values) < _MIN_TASKS:
        return Estimate(statistics.fmean(values), None, None)
    data, chance = np.asarray(values, float), np.random.default_rng(0)
    means = [chance.choice(data, len(data)).mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(statistics.fmean(values), float(low), float(high))


def resampled_means(rows: NDArray[np.float64], resamples: int = 2000) -> NDArray[np.float64]:
    """The columns' means in each bootstrap resample of whole rows, with a fixed seed."""
    n, chance = len(rows), np.random.default_rng(0)
    counts = (np.bincount(chance.integers(n, size=n), minlength=n) for _ in range(resamples))
    return np.array([count @ rows for count in counts]) / n
