"""Proves overlays again when their task's verifier, or the check of a constraint, has changed."""

from dataclasses import replace
from functools import cache, partial

from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.ground import ground_of
from ..verifiers.overlays.trying import Trials
from ..verifiers.overlays.witnessing import Prover, checkers_of
from ..verifiers.problems import Problem
from ..warehouse.errors import Fault
from ..warehouse.records import Overlay, Witness
from .context import Context, log
from .kinds import kinds_of
from .settings import Settings


def recheck_witnesses(context: Context) -> list[Witness]:
    """An overlay that cannot be proved here stays unverified, and so out of use."""
    kinds, sequences, unknown = kinds_of(context.settings), {}, set[str]()
    for row in context.fetch("witness_states"):
        if missing := set(row["kinds"]) - kinds.keys():
            unknown |= missing
        elif row["checkers"] != checkers_of(row["kinds"], kinds):
            sequences[row["overlay_id"]] = row["sequence"]
    if unknown:
        _warn_of(", ".join(sorted(unknown)))
    by_task: dict[str, list[Overlay]] = {}
    for overlay in context.store.read(Overlay, overlay_id=sequences.keys()) if sequences else ():
        by_task.setdefault(overlay.task_id, []).append(overlay)
    batches = [
        (problem, by_task[task_id])
        for task_id, problem in (context.runnable(by_task.keys()) if by_task else {}).items()
        if isinstance(problem, ImageProblem)
        or not (problem.task.has_foreign_code and context.isolation_problem(""))
    ]
    found: list[Witness] = []
    for made, fault in (
        context.run_batches(partial(witness_batch, context.settings), batches) if batches else ()
    ):
        found += (rows := [replace(one, sequence=sequences[one.overlay_id]) for one in made])
        context.store.append(rows)
        if fault:
            log.warning("An overlay could not be proved again, and is out of use. %s", fault)
        log.info("Checking witnesses again: %d of %d", len(found), len(sequences))
    if lost := sum(not witness.holds for witness in found):
        log.warning("Overlays that have lost their witness: %d. The overlays view says why.", lost)
    return found


@cache  # so that it is said once
def _warn_of(unknown: str) -> None:
    log.warning(
        "Overlays with the kinds %s cannot be sampled, checked or proved again. "
        "Name their modules in `overlays.plugins`.",
        unknown,
    )


def witness_batch(
    settings: Settings, batch: tuple[Problem | ImageProblem, list[Overlay]]
) -> tuple[list[Witness], str | None]:
    trials = Trials(ground_of(batch[0]), kinds_of(settings), settings.rollouts.rules)
    prover, made = Prover(trials), []
    try:
        for overlay in batch[1]:
            made.append(prover.witness(overlay)[0])
    except Fault as fault:
        return made, str(fault)
    return made, None
