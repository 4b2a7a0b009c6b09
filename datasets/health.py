"""How training runs are faring, for the report."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .charts import colour, rows

Step = Mapping[str, Any]  # a row of the `training_health` view

_PANELS = (
    ("mean_reward", "Mean reward", "~g", None),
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


def health_chart(steps: Sequence[Step]) -> Any:
    """A panel for each figure that some run has at two steps or more, or None if there is none."""
    import altair as alt

    names, panels = list(dict.fromkeys(step["run"] for step in steps)), []
    span = [min(step["step"] for step in steps), max(step["step"] for step in steps)]
    x = alt.X(
        "step:Q", title="Step", scale={"domain": span}, axis={"tickMinStep": 1, "format": "d"}
    )
    for column, title, format, drift in _PANELS:
        known = [
            {
                "run": s["run"],
                "step": s["step"],
                "value": s[column],
                "drift": bool(drift and s[drift]),
            }
            for s in steps
            if s[column] is not None
        ]
        if len(known) > len({row["run"] for row in known}):
            y = alt.Y(
                "value:Q",
                title=title,
                scale={"zero": False},
                axis={"format": format, "tickCount": 4},
            )
            warned = [row for row in known if row["drift"]]
            warned = warned[:: 1 + len(warned) // _MOST_POINTS]
            line = rows(known).mark_line(point=len(known) < 40).encode(x, y, colour("run", names))
            rings = rows(warned).mark_point(color="#cf3b3b", size=110).encode(x, y)
            panels.append(alt.layer(line, rings).properties(height=130))
    if not panels:
        return None
    note = "A red ring marks a step with a warning."
    return alt.vconcat(*panels).properties(title={"text": "Training health", "subtitle": note})
