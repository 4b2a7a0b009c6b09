"""The `frontier` operation: fits a checkpoint's frontier, and stores its slopes as lambda."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..datasets.charts import check_path, save
from ..datasets.frontier import Cell, Frontier, by_checkpoint, frontier_of, frontiers
from ..datasets.reward_charts import frontier_chart
from ..rollouts import search
from ..warehouse.errors import BadInput, Refused, listed, unknown_choice
from ..warehouse.records import Calibration
from .checkpoints import EFFORTS, find_checkpoint, registry
from .context import Context
from .rewarding import chosen_penalties, completed, store_calibration

_OR_GIVE = "give the values yourself, as in --lambda low=20 --lambda medium=10 --lambda high=5."


@dataclass(frozen=True)
class Penalty:
    effort: str
    value: float
    origin: str  # frontier, given or settings
    checkpoint: str | None
    nominal: bool


@dataclass(frozen=True)
class Calibrating:
    frontier: Frontier | None
    lambdas: list[Penalty]
    calibration: int | None  # its version; None in a dry run
    is_new: bool
    plot: Path | None


def calibrate(
    context: Context,
    checkpoint: str | None,
    given: Mapping[str, float],
    reset: bool,
    dry_run: bool,
    plot: Path | None,
) -> Calibrating:
    fits = checkpoint is not None or not (given or reset)
    _check(given, reset, fits, plot)
    context.layout.check()
    with nullcontext() if dry_run else context.store.writing():
        chosen, frontier = {} if reset else chosen_penalties(context), None
        if fits:
            cells = context.fetch("frontier_cells")
            frontier = _fitted(context, checkpoint, by_checkpoint(cells), chosen)
            # Slopes of two different fits would not lie on one curve.
            chosen = {effort: row for effort, row in chosen.items() if row.origin == "given"}
            chosen |= _slopes(frontier)
            if plot is not None:
                save(frontier_chart(frontiers(cells, frontier.checkpoint)), plot)
        for effort, value in given.items():
            chosen[effort] = Calibration(
                sequence=0,
                effort=effort,
                cost_penalty=value + 0.0,
                calibrated=False,
                origin="given",
            )
        rows = completed(context, chosen)
        is_new = not dry_run and store_calibration(context, chosen)
    lambdas = [
        Penalty(row.effort, row.cost_penalty, row.origin or "settings", row.checkpoint, row.nominal)
        for row in rows
    ]
    return Calibrating(frontier, lambdas, None if dry_run else rows[0].sequence, is_new, plot)


def _check(given: Mapping[str, float], reset: bool, fits: bool, plot: Path | None) -> None:
    for effort, value in given.items():
        if effort not in EFFORTS:
            raise BadInput(unknown_choice("effort level", effort, EFFORTS))
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise BadInput(f"The lambda for {effort} must be a number, 0 or more, not {value!r}.")
    if reset and (given or fits):
        raise BadInput("--reset goes back to the settings. Leave out --checkpoint and --lambda.")
    if plot is not None:
        check_path(plot)
        if not fits:
            raise BadInput(
                "No frontier is fitted, so none can be drawn. Name one with --checkpoint."
            )


def _fitted(
    context: Context,
    name: str | None,
    cells: Mapping[str, Sequence[Cell]],
    chosen: Mapping[str, Calibration],
) -> Frontier:
    name = _base(context, cells, chosen) if name is None else name
    policy, own = find_checkpoint(context, name), cells.get(name, ())
    try:
        return frontier_of(name, own)
    except Refused as error:
        if any(cell["without_cost"] for cell in own):
            remedy = "Costs need the checkpoint's prices when it is sampled, or cost_usd in a file."
        elif not policy.is_language_model or (policy.live and len(policy.efforts) > 1):
            remedy = f"Sample more with `taskmill rollout --checkpoint {name} --prompts N`."
        elif policy.live:
            remedy = f"Add levels with `taskmill checkpoint add {name} --effort LEVEL`, and sample."
        else:
            remedy = "Import more of its rollouts, each with its --effort."
        raise Refused(f"{error} Nothing was stored.\n{remedy} Or {_OR_GIVE}") from None


def _base(
    context: Context, cells: Mapping[str, Sequence[Cell]], chosen: Mapping[str, Calibration]
) -> str:
    """The model that was calibrated last, or else the only one that could be the base."""
    known = registry(context)
    models = [name for name in cells if known[name].is_language_model]
    if last := [name for name in models if name in {row.checkpoint for row in chosen.values()}]:
        return last[0]
    models = [n for n in models if len({cell["effort"] for cell in cells[n]}) > 1] or models
    models = [name for name in models if known[name].parent not in models]
    if len(models) > 1:
        raise BadInput(
            f"Name the checkpoint that training starts from with --checkpoint: {listed(models)}."
        )
    return models[0] if models else search.NAME


def _slopes(frontier: Frontier) -> dict[str, Calibration]:
    return {
        point.effort: Calibration(
            sequence=0,
            effort=point.effort,
            cost_penalty=_rounded(point.slope.value),
            calibrated=not frontier.nominal,
            origin="frontier",
            checkpoint=frontier.checkpoint,
            nominal=frontier.nominal,
            low=point.slope.low and _rounded(point.slope.low),
            high=point.slope.high and _rounded(point.slope.high),
            tasks=frontier.tasks,
            cost_usd=_rounded(point.cost_usd.value),
            solve_rate=_rounded(point.solve_rate.value),
        )
        for point in frontier.points
    }


def _rounded(value: float) -> float:
    """So that another machine's last bits make no new version."""
    return float(f"{value:.4g}")
