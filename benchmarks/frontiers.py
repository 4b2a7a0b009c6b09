"""Recovers lambda from simulated frontiers of known slope.

python benchmarks/frontiers.py [RUNS]
"""

import sys

import numpy as np

from taskmill.datasets.frontier import fit
from taskmill.warehouse.errors import Refused

EFFORTS, COSTS, GROUP = ("low", "medium", "high"), np.array([0.01, 0.04, 0.16]), 7
SHAPES = {
    "line": lambda c: 0.2 + 3 * c,
    "square root": lambda c: 1.75 * np.sqrt(c),
    "logarithm": lambda c: 0.2 + 0.18 * np.log(c / 0.01),
    "hyperbola": lambda c: 0.85 * c / (c + 0.03),
    "exponential": lambda c: -0.75 * np.expm1(-c / 0.05),
}


def true_slopes(shape: str) -> np.ndarray:
    return (SHAPES[shape](COSTS + 1e-7) - SHAPES[shape](COSTS - 1e-7)) / 2e-7


def simulate(shape: str, tasks: int, chance: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each task's mean cost and solve rate at each level, over a group of rollouts.

    A task's hardness is uniform. It lowers the chance at every level, and raises the cost.
    """
    hardness, rates = chance.random((tasks, 1)), SHAPES[shape](COSTS)
    chances = 0.6 * (hardness < rates) + 0.4 * rates
    size = (0.5 + hardness) * chance.lognormal(-0.125, 0.5, (tasks, 1))
    luck = chance.lognormal(-0.125, 0.5, (GROUP, tasks, len(COSTS))).mean(0)
    return COSTS * size * luck, chance.binomial(GROUP, chances) / GROUP


def main(runs: str = "100") -> None:
    print("| Shape | Tasks | Bias | Median error | Coverage | Refused |\n|---|--:|--:|--:|--:|--:|")
    for shape in SHAPES:
        for tasks in (10, 50, 300):
            chance, truth, found = np.random.default_rng(1), true_slopes(shape), []
            for _ in range(int(runs)):
                try:
                    points = fit(EFFORTS, *simulate(shape, tasks, chance))[0]
                except Refused:
                    continue
                found.append([[p.slope.value, p.slope.low, p.slope.high] for p in points])
            value, low, high = np.array(found).transpose(2, 0, 1)
            errors = value / truth - 1
            cells = [
                " / ".join(f"{100 * x:+.0f}" for x in errors.mean(0)),
                " / ".join(f"{100 * x:.0f}" for x in np.median(abs(errors), 0)),
                " / ".join(f"{100 * x:.0f}" for x in ((low <= truth) & (truth <= high)).mean(0)),
            ]
            print(f"| {shape} | {tasks} | {' | '.join(cells)} | {int(runs) - len(found)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
