"""Keeps the lambdas and the baseline that the `advantages` view uses in step with the settings."""

from collections.abc import Mapping
from dataclasses import replace

from ..warehouse.records import BaselineChoice, Calibration, Checkpoint
from .context import Context, log
from .settings import Penalties


def store_cost_penalties(context: Context) -> None:
    """What `frontier` stored stays in force. The other effort levels follow the settings."""
    kept, defaults = chosen_penalties(context), Penalties().model_dump()
    settings = context.settings.reward.cost_penalty.model_dump()
    if any(settings[e] not in (defaults[e], row.cost_penalty) for e, row in kept.items()):
        log.warning(
            "The reward.lambda setting gives way to calibration %d. Remove the setting, or go "
            "back to it with `taskmill frontier --reset`.",
            max(row.sequence for row in kept.values()),
        )
    if any(row.nominal for row in kept.values()) and any(
        context.store.values(Checkpoint, "is_language_model")
    ):
        log.warning(
            "Lambda is from the nominal costs of search, and may be far off for a model. "
            "Set it with `taskmill frontier --checkpoint NAME`, or with --lambda."
        )
    store_calibration(context, kept)


def chosen_penalties(context: Context) -> dict[str, Calibration]:
    """Those in force that were fitted or given."""
    return {effort: row for effort, row in _in_force(context).items() if row.origin}


def completed(context: Context, chosen: Mapping[str, Calibration]) -> list[Calibration]:
    """With the settings for the other levels, as the version in force or else as the next."""
    rows = [
        chosen.get(effort)
        or Calibration(sequence=0, effort=effort, cost_penalty=value, calibrated=False)
        for effort, value in context.settings.reward.cost_penalty.model_dump().items()
    ]
    current = _in_force(context)
    version = max((row.sequence for row in current.values()), default=0)
    is_same = all(replace(row, sequence=version) == current.get(row.effort) for row in rows)
    return [replace(row, sequence=version if is_same else version + 1) for row in rows]


def store_calibration(context: Context, chosen: Mapping[str, Calibration]) -> bool:
    """Returns whether that made a new version."""
    store, kind = context.store, context.settings.reward.baseline
    with store.writing():
        if kind != ["length", *store.values(BaselineChoice, "kind")][-1]:
            store.append([BaselineChoice(sequence=store.next_sequence(BaselineChoice), kind=kind)])
        return bool(store.append(completed(context, chosen)))


def _in_force(context: Context) -> dict[str, Calibration]:
    rows = context.store.read(Calibration, sequence=context.store.next_sequence(Calibration) - 1)
    # An older workspace's rows lack the column.
    return {row.effort: replace(row, nominal=bool(row.nominal)) for row in rows}
