"""Frontiers, calibrations and token efficiencies, as a person would read them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .wording import counts

if TYPE_CHECKING:
    from ..api.calibrating import Calibrating, Penalty
    from ..api.mix_efficiency import Efficiency, Reading
    from ..datasets.frontier import Frontier
    from ..datasets.intervals import Estimate


def calibration(result: Calibrating) -> str:
    lines = [*_frontier(result.frontier), ""] if result.frontier else []
    if result.calibration is None:
        lines.append("Nothing was stored. Without --dry-run, lambda would be:")
    else:
        state = "now" if result.is_new else "already"
        lines.append(f"Calibration {result.calibration} is {state} in force:")
    lines += _table([["", p.effort, f"{p.value:g}", _origin(p)] for p in result.lambdas])
    return "\n".join(lines + [f"Wrote {result.plot}"] * bool(result.plot))


def _origin(penalty: Penalty) -> str:
    if penalty.nominal:
        return f"from the nominal costs of {penalty.checkpoint}, so uncalibrated for any model"
    if penalty.checkpoint:
        return f"from the frontier of {penalty.checkpoint}"
    return "given, uncalibrated" if penalty.origin == "given" else "from the settings, uncalibrated"


def _frontier(found: Frontier) -> list[str]:
    lines = [f"{found.checkpoint}: {found.rollouts} rollouts on {found.tasks} shared tasks."]
    lines += [f"Left out: {counts(found.left_out)}."] * bool(found.left_out)
    lines += ["It is not a language model; its costs are nominal."] * found.nominal
    table = [["effort", "cost", "solve rate", "lambda", ""]]
    for point in found.points:
        cost = _estimate(point.cost_usd, lambda value: f"${value:.3g}")
        rate = _estimate(point.solve_rate, "{:.0%}".format)
        slope = _estimate(point.slope, lambda value: f"{float(f'{value:.3g}'):g}")
        table.append([point.effort, cost, rate, slope, "dominated" * point.dominated])
    lines += ["", *_table(table), "", "Means over tasks, with 95% intervals."]
    for efforts in found.merged:
        lines.append(f"The costs of {' and '.join(efforts)} are too close, so they are one point.")
    if len(found.points) - len(found.merged) == 2:
        lines.append("Two points show no bend, so the rate is taken as a line in log(cost).")
    if not any(point.slope.value for point in found.points):
        lines.append("More cost solves no more, so lambda is 0 and cost goes unpunished.")
    elif not any(point.slope.low for point in found.points):
        lines.append("The frontier may well be flat. Sample more tasks before training on this.")
    return lines


def _estimate(found: Estimate, show: Callable[[float], str]) -> str:
    ends = [show(end) for end in (found.low, found.high) if end is not None]
    return show(found.value) + f" ({' to '.join(ends)})" * bool(ends)


def efficiency(result: Efficiency) -> str:
    base = result.baseline
    table, notes = [["mix", "overall", "final", "at loss", "its tokens", f"{base}'s"]], []
    for mix in result.mixes:
        if (last := mix.final) is None:
            table.append([mix.name, "unknown", "unknown", "", "", ""])
            notes.append(f"{mix.name} and {base} pass through no loss in common.")
            continue
        ratios = [f"{mix.overall:.2f}", f"{last.efficiency:.2f}", f"{last.loss:.4g}"]
        table.append([mix.name, *ratios, _tokens(last.tokens), _tokens(last.baseline_tokens)])
        if mix.best_loss < last.loss:
            notes.append(f"{mix.name} goes on to {mix.best_loss:.4g}, which {base} never reaches.")
    lines = [
        *_table(table),
        "",
        f"Efficiency is the tokens that {base} needed to reach a loss, over the mix's.",
        "The final one is at the lowest loss that both reach, and the overall one is over all.",
        *notes,
        "",
        *map(_reading, result.readings),
    ]
    return "\n".join(lines + [f"Wrote {result.plot}"] * bool(result.plot))


def _reading(found: Reading) -> str:
    dropped = {
        "replaced by later rows": found.replaced,
        "at no known tokens or not finite": found.unusable,
    }
    dropped = {why: count for why, count in dropped.items() if count}
    return (
        f"{found.mix}: {found.loss_column!r} by {found.axis_column!r}, {found.evaluations} rows."
        + f" Left out: {counts(dropped)}." * bool(dropped)
    )


def _tokens(count: float) -> str:
    count = float(f"{count:.3g}")
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
