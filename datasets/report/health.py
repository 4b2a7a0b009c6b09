"""How training runs are faring."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .drawing import Figure, figure, in_order, lines

Step = Mapping[str, Any]  # a row of the `training_health` view

_PANELS = (
    ("mean_reward", "Mean reward", "~g", ""),
    ("kl", "KL for a token", "~g", "kl_drift"),
    ("draft_acceptance", "Drafts accepted", "~%", "draft_drift"),
)
_MOST_POINTS = 300


@dataclass(frozen=True)
class RunHealth:
    last: Step
    episodes: int
    unrewarded: int
    warned: Sequence[Step]


def by_run(steps: Sequence[Step]) -> list[RunHealth]:
    runs = [list(own) for _, own in itertools.groupby(steps, lambda step: step["run"])]
    return [
        RunHealth(
            own[-1],
            sum(step["episodes"] or 0 for step in own),
            sum(step["unrewarded"] or 0 for step in own),
            [step for step in own if step["warning"]],
        )
        for own in runs
    ]


def health_figures(steps: Sequence[Step]) -> list[Figure]:
    """One for each measure that some run has at two steps or more."""
    names, figures = in_order(step["run"] for step in steps), []
    for column, title, format, drift in _PANELS:
        known = [step for step in steps if step[column] is not None]
        known = [step for step in known if math.isfinite(step[column])]
        runs = [list(own) for _, own in itertools.groupby(known, lambda step: step["run"])]
        if len(known) > len(runs):
            found = [(s["step"], s["run"], s[column]) for own in runs for s in _thinned(own)]
            warned = [(s["step"], s[column]) for s in _thinned([s for s in known if s.get(drift)])]
            chart = lines(found, names, "Step", format, zero=False, ringed=warned)
            note = "A red ring marks a step with a warning." if warned else ""
            figures.append(figure(title, note, chart, names))
    return figures


def _thinned(steps: Sequence[Step]) -> Sequence[Step]:
    """Counted from the end, so that the last is kept."""
    return steps[:: -1 - len(steps) // _MOST_POINTS][::-1]
