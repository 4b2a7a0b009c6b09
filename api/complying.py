"""Checks stored rollouts against their overlays."""

from dataclasses import replace
from functools import partial

from ..rollouts.episodes import Episode
from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.checking import check_overlay
from ..verifiers.problems import Problem
from ..warehouse.records import ConstraintResult, Overlay, Rollout
from .context import Context, log
from .episodes import episodes_of
from .kinds import checkers, kinds_of
from .settings import Settings

_AT_ONCE, _IN_BATCH = 2000, 20


def check_rollouts(context: Context, checkpoint: str | None) -> None:
    """Those without results, and those whose check has changed or met a fault."""
    given = {"checkpoint": checkpoint, "checkers": checkers(context.settings)}
    rows = context.fetch("unchecked_rollouts", **given)
    if any(row["is_language_model"] is not False for row in rows):
        context.require_isolation("A model's tests")
    for at in range(0, len(rows), _AT_ONCE):
        log.info("Checking constraints: %d of %d rollouts", at, len(rows))
        _check(context, [row["rollout_id"] for row in rows[at : at + _AT_ONCE]])


def _check(context: Context, ids: list[str]) -> None:
    store = context.store
    rollouts = sorted(store.read(Rollout, rollout_id=ids), key=lambda r: (r.task_id, r.overlay_id))
    problems = context.runnable({r.task_id for r in rollouts})
    overlays = {o.overlay_id: o for o in store.read(Overlay, task_id=problems.keys())}
    told = {r.rollout_id for r in rollouts if overlays[r.overlay_id or ""].later_message}
    each = [
        (problems[r.task_id], overlays[r.overlay_id or ""], r, episode)
        for r, episode in zip(rollouts, episodes_of(context, rollouts, told), strict=True)
    ]
    earlier = {(r.rollout_id, r.position): r for r in store.read(ConstraintResult, rollout_id=ids)}
    batches, new = [each[at : at + _IN_BATCH] for at in range(0, len(each), _IN_BATCH)], []
    for results in context.run_batches(partial(check_batch, context.settings), batches):
        for result in results:
            old = earlier.get((result.rollout_id, result.position))
            if old is None or old != replace(result, attempt=old.attempt):
                new.append(replace(result, attempt=1 + (old.attempt if old else 0)))
    store.append(new)
    if errors := [result for result in new if result.outcome == "error"]:
        count, first = len({result.rollout_id for result in errors}), errors[0]
        log.warning(
            "Rollouts that cannot succeed, since a constraint could not be checked: %d. %s: %s",
            *(count, first.kind, first.reason),
        )


def check_batch(
    settings: Settings, batch: list[tuple[Problem | ImageProblem, Overlay, Rollout, Episode]]
) -> list[ConstraintResult]:
    kinds = kinds_of(settings)
    return [
        ConstraintResult(rollout_id=rollout.rollout_id, position=position, **vars(result))
        for problem, overlay, rollout, episode in batch
        for position, result in enumerate(
            check_overlay(problem, overlay, rollout.patch, episode, kinds)
        )
    ]
