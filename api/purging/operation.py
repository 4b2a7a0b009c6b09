"""Carries a purge out, in an order that a kill cannot spoil.

The refusal is stored first. The rows go last, at one stroke, since it is by them that a repeat
finds the files and the images. What it must still know after that is in the refusal.
"""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...environments.sandboxes.removal import remove_images
from ...warehouse import database, generations
from ...warehouse.errors import Fault
from ...warehouse.layout import Layout, folder_locked, locked
from ...warehouse.query import connect
from ...warehouse.records import Copy, Exclusion, Purge, Use
from ..context import Context, log
from ..purged import Refusals
from .files import delete
from .planning import Plan, plan_purge


@dataclass(frozen=True)
class Purged:
    """What was removed, or else what would be. Paths in the workspace are relative to it."""

    repo_id: str
    done: bool
    repo_ids: list[str]
    rows: dict[str, int]  # by table
    reworded_rows: dict[str, int]  # shared ones that lose what they said of it
    ownerless_rows: dict[str, int]  # that interrupted commands left, of any repository
    files: list[str]
    saved_files: list[str]  # in which a user saved tables
    images: list[str]
    exports: list[Copy]  # that used it, with their formats
    checkpoints: list[Use]
    copies: list[Copy]  # out of reach
    unplaced_rollouts: int  # they stay, since nothing says whose they are
    problems: list[str]  # what is left for a repeat to remove


def purge(context: Context, repository: str, yes: bool) -> Purged:
    context.layout.check()
    if not yes:
        return _result(context, _plan(context, repository), False, [])
    with _alone(context):
        plan = _plan(context, repository)
        if not plan.is_repeat:
            _store(context, plan.record, plan.barred_twins, finished=False)
            # `serve` stores no more of its episodes now, but may have until a moment ago.
            plan = _plan(context, repository)
        record = _store(context, plan.record, [], finished=plan.is_repeat)
        log.info("Removing images and files")
        problems = _remove_images(plan)
        for path in (*plan.files.saved, *plan.files.own):
            delete(path)
        if not record.finished:
            log.info("Removing rows")
            _remove_rows(context, plan)
            _store(context, record, [], finished=True)
    return _result(context, plan, True, problems)


def _plan(context: Context, repository: str) -> Plan:
    store = context.store
    store.complete_tables()
    try:
        moment = store.moment()  # or the transcript of an episode being stored would seem lost
    except OSError:  # to look, nothing need be written
        moment = None
    with connect(context.layout, as_of=moment) as connection:
        return plan_purge(context, connection, repository)


@contextmanager
def _alone(context: Context) -> Iterator[None]:
    layout = context.layout
    locks = {
        "An export or a report is being written. Wait for it to end": folder_locked(
            layout.root, fcntl.LOCK_EX | fcntl.LOCK_NB
        ),
        "`taskmill schedule` has Prefect's history and its logs open. Stop it": locked(
            layout.schedule_lock, wait=False
        ),
    }
    with ExitStack() as stack:
        stack.enter_context(context.store.writing(for_purge=True))
        for obstacle, lock in locks.items():
            try:
                stack.enter_context(lock)
            except BlockingIOError:
                raise Fault(f"Nothing was purged. {obstacle}, then run this again.") from None
        if generations.current(layout) == layout.tables:
            raise Fault(
                f"Nothing was purged, since {layout.tables} cannot be moved into "
                f"{layout.generations}. Close the connections to this workspace. If that folder "
                "is a mount or a link of yours, copy it into place."
            )
        yield


def _store(context: Context, record: Purge, barred: Sequence[str], *, finished: bool) -> Purge:
    """Unless it says nothing new."""
    last = context.store.purges().get(record.repo_id)
    record = replace(record, sequence=last.sequence if last else 0, finished=finished)
    if record != last:
        following = replace(record, sequence=record.sequence + 1)
        context.store.append([*(Exclusion(name=name) for name in barred), following])
    return record


def _remove_images(plan: Plan) -> list[str]:
    try:
        kept = remove_images(plan.images.own) if plan.images.own else {}
    except Fault as error:
        return [f"Its images may still be there. {error}"]
    named = {image: why for image, why in kept.items() if not image.is_layer} or kept
    return [f"The Docker engine keeps {image}: {why}" for image, why in named.items()]


def _remove_rows(context: Context, plan: Plan) -> None:
    layout = context.layout
    plan.rows.carry_out(layout)
    context.store.forget_keys()
    if layout.database.is_symlink() or layout.database.exists():
        database.renew(layout)
    generations.drop_older(layout)


def _result(context: Context, plan: Plan, done: bool, problems: list[str]) -> Purged:
    layout, record, rows = context.layout, plan.record, plan.rows
    refusals = Refusals([record])
    copies = [
        *record.copies,
        *(Copy("shared image", str(image)) for image in plan.images.shared),
        *(Copy("your file", name) for name in _relative(layout, plan.files.foreign)),
        *(Copy("settings", s) for s in context.settings.sources if refusals.of_source(s)),
        *(Copy("Ray cluster", place) for place in [context.settings.ray.address] if place),
    ]
    exports = [Copy(row.format, row.path) for row in plan.exports]
    places = {row.path for row in plan.exports}
    exports += (
        Copy(format, name)
        for path, format in plan.files.exports.items()
        if (name := str(path.relative_to(layout.root))) not in places
    )
    if plan.engine_problem:
        problems = [f"Its images may still be there. {plan.engine_problem}", *problems]
    return Purged(
        repo_id=record.repo_id,
        done=done,
        repo_ids=list(record.repo_ids),
        rows=dict(+rows.removed),
        reworded_rows=dict(+rows.reworded),
        ownerless_rows=dict(+rows.ownerless),
        files=_relative(layout, plan.files.own),
        saved_files=_relative(layout, plan.files.saved),
        images=[str(image) for image in plan.images.own if not image.is_layer],
        exports=exports,
        checkpoints=list(record.checkpoints),
        copies=copies,
        unplaced_rollouts=plan.unplaced,
        problems=problems,
    )


def _relative(layout: Layout, paths: Sequence[Path]) -> list[str]:
    return [str(path.relative_to(layout.root)) for path in paths]
