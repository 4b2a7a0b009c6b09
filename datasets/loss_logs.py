"""Finds each run's validation losses, by tokens, in the rows of a training log."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..warehouse.errors import BadInput
from . import log_columns as columns
from .log_columns import Columns
from .log_tables import Row, count_in, decimal_mark, loss_in, read_rows

_SUMS = ("total", "grand total", "sum", "average", "min", "max")  # rows under a spreadsheet


@dataclass(frozen=True)
class Series:
    mix: str | None  # None if the file does not say
    loss_column: str
    axis_column: str
    in_steps: bool
    points: list[tuple[float, float]]  # in the file's order. A loss may be NaN


def read_log(text: str, chosen: Columns, baseline: str) -> list[Series]:
    def is_axis(name: str) -> bool:
        return chosen.is_axis(name) or baseline in (columns.split_axis(name) or ())[:1]

    rows = _with_runs_named(_without_sums(read_rows(text, is_axis)), baseline)
    found = [
        series
        for mix, own in _runs(rows, chosen).items()
        for series in _series(mix, _by_metric(own, chosen), chosen, baseline)
    ]
    if not found:
        raise BadInput("it has no row with a validation loss.")
    return found


def _names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for _, row in rows for name in row))


def _without_sums(rows: list[Row]) -> list[Row]:
    """A label that comes more than once is a mix's name."""
    labels = [columns.folded(str(next(iter(row.values())))) for _, row in rows]
    sums = {label for label in _SUMS if labels.count(label) == 1}
    return [row for row, label in zip(rows, labels, strict=True) if label not in sums]


def _with_runs_named(rows: list[Row], baseline: str) -> list[Row]:
    """Where each mix has its own counts beside its losses, the headers are made like W&B's."""
    names = _names(rows)
    axes = {name: found for name in names if (found := columns.split_axis(name))}
    if baseline not in (mixes := {mix for mix, _ in axes.values()}) or " - " in "".join(names):
        return rows
    new = {name: f"{mix} - {axis}" for name, (mix, axis) in axes.items() if mix}
    new |= {n: f"{mix} - loss" for n in names if (mix := columns.without_metric(n)) in mixes}
    return [(place, {new.get(k, k): v for k, v in row.items()}) for place, row in rows]


def _runs(rows: Sequence[Row], chosen: Columns) -> dict[str | None, list[Row]]:
    """By a column that names the mix, or by headers such as W&B's `run - eval/loss`."""
    names, runs = _names(rows), dict[str | None, list[Row]]()
    by = chosen.mix and columns.named(chosen.mix, names)
    if by := by or columns.first_called(columns.MIXES, names):
        mix = None
        for place, row in rows:
            mix = str(row[by]).strip() if by in row else mix  # as under a merged cell
            if mix is None and any(map(columns.is_validation_loss, row)):
                raise BadInput(f"{place}: its {by!r} is blank. Fill it in.")
            if mix is not None:
                runs.setdefault(mix, []).append((place, {k: row[k] for k in row if k != by}))
        return runs
    parts = {name: name.rpartition(" - ") for name in names if " - " in name}
    if not parts or set(chosen.loss) & set(names):
        return {None: list(rows)} if rows else {}
    for run in dict.fromkeys(run for run, _, _ in parts.values()):
        own = {name: name for name in names if name not in parts}
        own |= {n: m for n, (r, _, m) in parts.items() if r == run and not re.search("__M..$", m)}
        runs[run] = [(at, {own[k]: v for k, v in row.items() if k in own}) for at, row in rows]
    return runs


def _by_metric(rows: list[Row], chosen: Columns) -> list[Row]:
    """A table with a row for each metric, or for each split, as one with a column for each."""
    names = _names(rows)
    metric = columns.first_called(columns.METRICS, names)
    value = columns.first_called(("value", "loss"), names)
    if metric is None or value is None:
        return rows
    is_split = columns.words(value) == ["loss"]
    if value in chosen.loss and is_split:
        return [(at, row) for at, row in rows if columns.is_validation(str(row.get(metric)))]
    return [
        (place, {k: v for k, v in row.items() if k not in (metric, value)} | {name: row[value]})
        for place, row in rows
        if metric in row and value in row
        for name in [f"{row[metric]}{' loss' * is_split}"]
    ]


def _series(mix: str | None, rows: list[Row], chosen: Columns, baseline: str) -> Iterator[Series]:
    names = _names(rows)
    tokens = chosen.tokens and columns.named(chosen.tokens, names)
    step = columns.named(chosen.step, names) if chosen.step else columns.step_column(names)
    if not tokens and not chosen.step:
        counts = [name for name in names if columns.counts_tokens(name)]
        tokens = max(counts, key=lambda name: "seen" in columns.words(name), default=None)
    if not (rest := [n for n in names if n not in (tokens, step) and not chosen.is_axis(n)]):
        return
    if given := [columns.named(name, rest) for name in chosen.loss]:
        losses = {name: columns.without_metric(name) if given[1:] else None for name in given}
    else:
        # A column of remarks is no mix.
        numeric = [n for n in rest if any(_is_loss(row[n]) for _, row in rows if n in row)]
        losses = columns.loss_columns(numeric or rest, baseline)
    if not (axis := tokens or step):
        raise BadInput(
            f"none of {', '.join(map(repr, names))} counts tokens or steps. "
            "Name one with --tokens-column or --step-column."
        )
    mark = decimal_mark(row.get(name) for _, row in rows for name in losses)

    def count(row: Row, name: str) -> float:
        return _number(row, name, lambda cell: count_in(cell, mark)) * columns.unit_of(name)

    # A trainer may log its tokens and its evaluations in different rows.
    both = [row for row in rows if step and axis != step and {axis, step} <= row[1].keys()]
    by_step = {count(row, step or ""): count(row, axis) for row in both}
    for (at, before), (_, after) in pairwise(sorted(by_step.items())):
        if after < before and step not in columns.LOGGER_STEPS:
            raise BadInput(
                f"{axis!r} falls after step {at:.0f}, so it is not all the tokens so far. "
                f"Count steps instead, with --step-column {step} --tokens-per-step N."
            )
    for name, own in losses.items():
        points = []
        for row in (row for row in rows if name in row[1]):
            if axis in row[1]:
                at = count(row, axis)
            elif step and step in row[1] and by_step:
                at = _between(count(row, step), by_step)
            else:
                raise BadInput(
                    f"{row[0]}: it has a {name!r} but no {axis!r}. Fill in or remove it."
                )
            points.append((at, _number(row, name, loss_in)))
        yield Series(own or mix, name, axis, axis != tokens, points)


def _is_loss(cell: Any) -> bool:
    try:
        loss_in(cell)
    except ValueError:
        return False
    return True


def _between(step: float, tokens: Mapping[float, float]) -> float:
    if step in tokens:
        return tokens[step]
    steps, counts = zip(*sorted({0: 0, **tokens}.items()), strict=True)
    return float(np.interp(step, steps, counts, right=math.nan))


def _number(row: Row, name: str, read: Callable[[Any], float]) -> float:
    place, cells = row
    try:
        return read(cells[name])
    except ValueError:
        raise BadInput(
            f"{place}: {str(cells[name])[:40]!r} is not a valid {name!r}. Mend or remove it."
        ) from None
