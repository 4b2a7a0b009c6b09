"""Keeps the cost penalties that the `advantages` view uses in step with the settings."""

from ..warehouse.records import Calibration
from .context import Context


def store_cost_penalties(context: Context) -> None:
    wanted = context.settings.reward.cost_penalty.model_dump()
    if wanted != {row["effort"]: row["lambda"] for row in context.fetch("calibration")}:
        sequence = context.store.next_sequence(Calibration)
        context.store.append(
            Calibration(sequence=sequence, effort=effort, cost_penalty=value, calibrated=False)
            for effort, value in wanted.items()
        )
