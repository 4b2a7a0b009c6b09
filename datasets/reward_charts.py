"""The charts of frontiers and of token efficiency."""

from collections.abc import Sequence
from typing import Any

from .charts import HEIGHT, WIDTH, colour, rows
from .efficiency import Curve, MixEfficiency
from .frontier import Frontier

_TANGENT = 45  # pixels on each side of its point
_BILLIONS = "replace(format(datum.value, '~s'), 'G', 'B')"


def frontier_name(frontier: Frontier) -> str:
    return f"{frontier.checkpoint} ({frontier.tasks} tasks{', nominal costs' * frontier.nominal})"


def frontier_chart(frontiers: Sequence[Frontier]) -> Any:
    """The axes are linear, or a tangent would not be straight. The first one is labelled."""
    import altair as alt

    every = [point for frontier in frontiers for point in frontier.points]
    right = 1.15 * max(point.cost_usd.value for point in every)
    top = min(1.05, 1.15 * max(point.solve_rate.high or 0 for point in every))
    names, curves, points = [], [], []
    for frontier in frontiers:
        names.append(name := frontier_name(frontier))
        curves += [{"name": name, "cost": cost, "rate": rate} for cost, rate in frontier.curve]
        for point in frontier.points:
            cost, rate, slope = point.cost_usd.value, point.solve_rate, point.slope.value
            run = _TANGENT / abs(complex(WIDTH / right, slope * HEIGHT / top))
            row = {"name": name, "cost": cost, "rate": rate.value, "low": rate.low}
            row |= {"high": rate.high, "label": f"{point.effort}, λ = {slope:.3g}"}
            row |= {"x": cost - run, "y": point.fitted_rate - slope * run}
            points.append(row | {"x2": cost + run, "y2": point.fitted_rate + slope * run})

    def x(field: str) -> Any:
        scale, axis = {"domain": [0, right], "nice": False}, {"format": "$~g"}
        return alt.X(f"{field}:Q", title="Mean cost of a rollout", scale=scale, axis=axis)

    def y(field: str) -> Any:
        scale = {"domain": [0, top], "nice": False}
        return alt.Y(f"{field}:Q", title="Solve rate", scale=scale, axis={"format": "~%"})

    hue, marks = colour("name", names), rows(points)
    labels = rows([row for row in points if row["name"] == names[0]])
    notes = ["Dashed: tangents, whose slope is λ. Bars: 95% intervals by task."]
    if len({frontier.task_set for frontier in frontiers}) > 1:
        notes.append("The checkpoints were not all run on the same tasks.")
    return alt.layer(
        rows(curves).mark_line(opacity=0.55).encode(x("cost"), y("rate"), hue),
        marks.mark_rule(opacity=0.4).encode(x("cost"), y("low"), hue, y2="high:Q"),
        marks.mark_rule(strokeDash=[5, 3], strokeWidth=1.5, clip=True).encode(
            x("x"), y("y"), hue, x2="x2:Q", y2="y2:Q"
        ),
        marks.mark_circle(size=70, opacity=1).encode(x("cost"), y("rate"), hue),
        labels.mark_text(align="left", dx=8, dy=16).encode(
            x("cost"), y("rate"), hue, text="label:N"
        ),
    ).properties(title={"text": "Solve rate against cost", "subtitle": notes})


def efficiency_chart(baseline: str, curves: Sequence[Curve], mixes: Sequence[MixEfficiency]) -> Any:
    """Under the efficiencies are the logged losses, with the curves that were fitted to them."""
    import altair as alt

    hue = colour("mix", [baseline, *(mix.name for mix in mixes)])
    ratios = rows([{"mix": mix.name, **vars(point)} for mix in mixes for point in mix.points])
    logged, fitted = (
        rows([{"mix": c.name, "tokens": t, "loss": v} for c in curves for t, v in getattr(c, part)])
        for part in ("logged", "fitted")
    )
    counts = [tokens for curve in curves for tokens, _ in curve.logged]
    scale = {"type": "log", "domain": [min(counts), max(counts)], "nice": False}
    axis = {"labelExpr": f"datum.label ? {_BILLIONS} : ''"}
    x = alt.X("baseline_tokens:Q", title=f"Tokens that {baseline} needed", scale=scale, axis=axis)
    y = alt.Y("efficiency:Q", title="Token efficiency", scale={"zero": False, "padding": 12})
    is_sparse = max(len(mix.points) for mix in mixes) < 40
    above = alt.layer(
        rows([{"mix": baseline, "efficiency": 1}]).mark_rule(strokeDash=[5, 3]).encode(y, hue),
        ratios.mark_line(point=is_sparse).encode(x, y, hue),
    )
    x = alt.X("tokens:Q", title="Tokens", scale=scale, axis=axis)
    y = alt.Y("loss:Q", title="Validation loss", scale={"zero": False})
    below = alt.layer(
        logged.mark_circle(size=14, opacity=0.45).encode(x, y, hue),
        fitted.mark_line(strokeWidth=1.5).encode(x, y, hue),
    )
    note = f"The tokens that {baseline} needed to reach a loss, over those that the mix needed."
    return alt.vconcat(above.properties(height=260), below.properties(height=200)).properties(
        title={"text": "Token efficiency", "subtitle": note}
    )
