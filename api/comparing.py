"""The `compare` operation: two checkpoints, side by side on the tasks that both have tried."""

import statistics
from dataclasses import dataclass
from typing import Any

from ..datasets import intervals
from ..datasets.intervals import Estimate
from ..warehouse.errors import Refused
from .checkpoints import find_checkpoint
from .context import Context

_RATES = ("solve_rate", "truncated", "cheated", "tested_after_last_fix")
_MEANS = ("cost_usd", "turns", "trainable_tokens", "steps_to_first_edit", "patch_lines")

Cells = dict[tuple[str, str | None], dict[str, Any]]  # by task and effort


@dataclass(frozen=True)
class Measure:
    name: str
    is_rate: bool
    tasks: int  # on which it is known for both
    a: Estimate
    b: Estimate
    difference: Estimate  # b - a, paired by task


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    tasks: int
    rollouts: tuple[int, int]
    efforts: list[str]  # that both were run at. With none in common, each has all its own
    reported: bool
    not_language_models: list[str]
    measures: list[Measure]
    only_a_solves: list[str]
    only_b_solves: list[str]


def compare(context: Context, a: str, b: str, effort: str | None, reported: bool) -> Comparison:
    checkpoints = [find_checkpoint(context, name) for name in (a, b)]
    sides: list[Cells] = []
    for name in (a, b):
        rows = context.fetch("comparison", checkpoint=name, effort=effort, reported=reported)
        sides.append({(row["task"], row["effort"]): row for row in rows})
    shared = sides[0].keys() & sides[1].keys()
    tasks = {task for task, _ in sides[0]} & {task for task, _ in sides[1]}
    if not tasks:
        sizes = [len({task for task, _ in side}) for side in sides]
        remedy = "Sample both with the same settings, or give --reported for other tools' verdicts."
        remedy = "Import their reports." if reported else remedy
        raise Refused(
            f"No task has verdicts{f' at {effort} effort' * bool(effort)} for both {a} "
            f"({sizes[0]} tasks) and {b} ({sizes[1]}). {remedy}"
        )
    by_task: list[dict[str, list[dict[str, Any]]]] = [{}, {}]
    for side, found in zip(sides, by_task, strict=True):
        for key, row in side.items():
            if key in shared or (not shared and key[0] in tasks):
                found.setdefault(key[0], []).append(row)
    solved = [{t for t, rows in side.items() if _mean(rows, "solve_rate")} for side in by_task]
    counts = [sum(row["rollouts"] for rows in side.values() for row in rows) for side in by_task]
    return Comparison(
        a=a,
        b=b,
        tasks=len(by_task[0]),
        rollouts=(counts[0], counts[1]),
        efforts=sorted({level or "unknown" for _, level in shared}),
        reported=reported,
        not_language_models=[c.checkpoint for c in checkpoints if not c.is_language_model],
        measures=[m for name in (*_RATES, *_MEANS) if (m := _measure(name, *by_task))],
        only_a_solves=sorted(solved[0] - solved[1]),
        only_b_solves=sorted(solved[1] - solved[0]),
    )


def _mean(rows: list[dict[str, Any]], name: str) -> float | None:
    known = [row[name] for row in rows if row[name] is not None]
    return statistics.fmean(known) if known else None


def _measure(
    name: str, a: dict[str, list[dict[str, Any]]], b: dict[str, list[dict[str, Any]]]
) -> Measure | None:
    every = ((_mean(a[task], name), _mean(b[task], name)) for task in sorted(a))
    if not (pairs := [(x, y) for x, y in every if x is not None and y is not None]):
        return None
    is_rate = name in _RATES
    alone = intervals.rate if is_rate else intervals.mean
    paired = intervals.rate_difference if is_rate else intervals.mean
    first, second = (alone([pair[side] for pair in pairs]) for side in (0, 1))
    return Measure(name, is_rate, len(pairs), first, second, paired([y - x for x, y in pairs]))
