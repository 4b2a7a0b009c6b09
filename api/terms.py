"""Works out the terms of a training run from its base checkpoint and the calibration in force."""

from collections.abc import Sequence

from ..datasets.terms import Level, Terms
from ..rollouts.spending import prices_of
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.records import Checkpoint
from .checkpoints import EFFORTS, find_checkpoint, registry
from .context import Context, log


def terms_of(context: Context, base: str | None, efforts: Sequence[str] = ()) -> Terms:
    """Without a base, it is the model whose frontier set lambda, if there is one."""
    if wrong := [name for name in efforts if name not in EFFORTS]:
        raise BadInput(unknown_choice("effort level", wrong[0], EFFORTS))
    settings, stored = context.settings, {r["effort"]: r for r in context.fetch("calibration")}
    known = registry(context)
    if base is None:
        models = {name for name, row in known.items() if row.is_language_model}
        base = next(iter({row["checkpoint"] for row in stored.values()} & models), None)
    policy = Checkpoint(checkpoint="") if base is None else find_checkpoint(context, base)
    if not policy.is_language_model:
        raise BadInput(f"{base} is not a language model, so nothing is trained from it.")
    budgets = EFFORTS | {effort.name: effort for effort in policy.efforts}
    fitted = {row["checkpoint"] for row in stored.values() if row["calibrated"]}
    others = sorted(name for name in fitted if prices_of(known[name]) != prices_of(policy))
    if others:
        log.warning(
            "Lambda was fitted at the prices of %s, and %s has others, so it is uncalibrated. "
            "Run `taskmill frontier --checkpoint %s`.",
            *(others[0], base, base),
        )
    levels = [
        Level(budgets[name], stored[name]["lambda"], stored[name]["calibrated"] and not others)
        if name in stored
        else Level(budgets[name], getattr(settings.reward.cost_penalty, name), calibrated=False)
        for name in EFFORTS
        if name in (efforts or EFFORTS)
    ]
    return Terms(
        base=base,
        calibration=next((row["calibration"] for row in stored.values()), None),
        levels=tuple(levels),
        prices=prices_of(policy),
        usd_per_hour=settings.reward.usd_per_hour,
        rules=settings.rollouts.rules,
        tools="text" if policy.tools == "text" else "native",
        functions=policy.functions,
    )
