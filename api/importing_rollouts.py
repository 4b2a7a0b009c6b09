"""The `import` operation for rollouts: stores what other harnesses did, and grades what it can."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..environments.pools import read_pools
from ..rollouts.readers import ReportedVerdict
from ..warehouse.errors import BadInput, Refused, unknown_choice
from ..warehouse.records import BadRow, Overlay, Report
from ..warehouse.scanning import scan
from .checkpoints import EFFORTS, add_checkpoint, check_name
from .context import Context, log
from .finding_rollouts import Arrival, Finder
from .grading import grade_rollouts
from .importing import Importing, store_pool
from .purged import Refusals, refusal
from .refusing import mention_left_out, storable, without_purged
from .shelf import shelf_in
from .storing_rollouts import Details, store_arrivals
from .suspecting import inspect_steps


@dataclass(frozen=True)
class RolloutImport:
    checkpoint: str
    new: int
    known: int  # those that were stored already, or that repeat another file's
    reports: int  # other tools' verdicts that were new
    verdicts: dict[str, int]  # ours, by outcome
    waiting: dict[str, int]  # of those that were read, by what they lack
    cheats: int  # of those that were read
    bad_rows: list[BadRow]
    passed_over: list[str]
    tasks: Importing | None  # if the paths held tasks too
    purged: int = 0  # left out, since their repository was


def import_rollouts(
    context: Context,
    paths: Sequence[Path],
    name: str,
    details: Details,
    repositories: Sequence[str] = (),
) -> RolloutImport:
    check_name(name)
    if details.effort not in (None, *EFFORTS):
        raise BadInput(unknown_choice("effort level", details.effort or "", EFFORTS))
    with shelf_in(context.layout) as shelf:
        finder = Finder(name, details.group, context.settings.imports.tools, shelf)
        return _import(context, finder, paths, details, repositories)


def _import(
    context: Context,
    finder: Finder,
    paths: Sequence[Path],
    details: Details,
    repositories: Sequence[str],
) -> RolloutImport:
    name = finder.checkpoint
    pool = read_pools(paths, finder)
    if not (finder.count or finder.verdicts or finder.bad_rows):
        raise BadInput(f"{paths[0]} holds tasks and no rollouts. Leave out --checkpoint.")
    if details.patch is not None and len(finder.arrivals(None, None)) != 1:
        raise BadInput(f"--patch is for one rollout, and {finder.count} were found.")
    with context.store.writing():
        pool, _ = without_purged(context, pool)
        has_tasks = pool.tasks or pool.bad_rows
        tasks = store_pool(context, pool, repositories) if has_tasks else None
        details = _resolved(context, details)
        arrivals, purged = _arrivals(context, finder, details)
        if purged and not (arrivals or has_tasks):
            raise Refused(f"Nothing was imported. {refusal(purged[0])}")
        checkpoint = add_checkpoint(context, name)
        new, ids = store_arrivals(context, checkpoint, details, arrivals, finder.shelf)
        reports, unplaced = _reports(context, name, arrivals, finder.verdicts, ids)
        bad_rows = storable(context, [*finder.bad_rows, *unplaced])
        context.store.append(bad_rows)
        inspect_steps(context, read_now := set(ids.values()))
        verdicts = {}
        if problem := context.isolation_problem("Their code"):
            log.warning("They are stored, and not graded. %s", problem)
        else:
            verdicts = grade_rollouts(context, name, inspected=read_now)
        states = context.fetch("import_states", rollout_ids=list(read_now))
    waiting = Counter[str]()
    for row in (row for row in states if row["waiting"]):
        waiting[row["waiting"]] += row["rollouts"]
    if lacking := sum(row["rollouts"] for row in states if row["effort"] not in EFFORTS):
        log.warning(
            "Rollouts without an effort of low, medium or high, and so without a reward: %d. "
            "Where the files name none, import them again with --effort.",
            lacking,
        )
    return RolloutImport(
        checkpoint=name,
        new=new,
        known=finder.count - new - len(purged),
        reports=reports,
        verdicts=verdicts,
        waiting=dict(waiting.most_common()),
        cheats=sum(row["rollouts"] for row in states if row["cheated"]),
        bad_rows=bad_rows,
        passed_over=[] if tasks else pool.passed_over,
        tasks=tasks,
        purged=len(purged),
    )


def _arrivals(
    context: Context, finder: Finder, details: Details
) -> tuple[list[Arrival], list[str]]:
    """Those that may be stored, and the purged repository of each of the others."""
    arrivals, refusals = finder.arrivals(details.effort, details.overlay), Refusals.of(context)
    if details.task or not refusals:
        return arrivals, []
    names = (n for row in context.fetch("task_names") for n in (row["task_id"], row["external_id"]))
    here = {name.lower() for name in names if name}
    whose = [
        None
        if (found.external_id or "").lower() in here
        else refusals.of_rollout(found.external_id, finder.shelf.get(found.shelved_at)[0].prompt)
        for found in (arrival.outline for arrival in arrivals)
    ]
    mention_left_out("Rollouts", purged := list(filter(None, whose)))
    return [arrival for arrival, name in zip(arrivals, whose, strict=True) if not name], purged


def _resolved(context: Context, details: Details) -> Details:
    task_id = details.task and context.resolve(details.task, "task")[1]
    if details.overlay is None:
        return replace(details, task=task_id)
    _, overlay_id = context.resolve(details.overlay, "overlay")
    (overlay,) = context.store.read(Overlay, overlay_id=overlay_id)
    if task_id not in (None, overlay.task_id):
        raise BadInput(f"Overlay {overlay_id} belongs to task {overlay.task_id}. Name that task.")
    return replace(details, task=overlay.task_id, overlay=overlay_id)


def _reports(
    context: Context,
    checkpoint: str,
    arrivals: Sequence[Arrival],
    verdicts: Sequence[tuple[Path, ReportedVerdict]],
    ids: dict[str, str],
) -> tuple[int, list[BadRow]]:
    """Returns how many were new, and those that fit no one rollout."""
    said = {
        ids[arrival.rollout_id]: arrival.outline.reported_success
        for arrival in arrivals
        if arrival.outline.reported_success is not None
    }
    places: dict[str, dict[str, Path | None]] = {}
    for arrival in arrivals:
        name = (arrival.outline.external_id or "").lower()
        places.setdefault(name, {})[ids[arrival.rollout_id]] = arrival.path
    read_now = set(places)
    for row in context.views.each("imported", checkpoint=checkpoint) if verdicts else ():
        if (name := (row["external_id"] or "").lower()) not in read_now and not row["is_replaced"]:
            places.setdefault(name, {})[row["rollout_id"]] = None
    unplaced, everyone = [], set(ids.values())
    for path, verdict in verdicts:
        found = _subjects(path, verdict, places, everyone)
        if len(found) == 1:
            said[found[0]] = verdict.success
            continue
        reason = (
            f"It fits {len(found)} rollouts of {checkpoint}. Import it in one command with the "
            "predictions or trajectories that it is about, and no others."
        )
        place = verdict.external_id or "the file"
        unplaced.append(BadRow(file=str(path), place=place, reason=reason))
    last = {row.rollout_id: row for rows in scan(context.layout, Report, said) for row in rows}
    rows = [
        Report(
            rollout_id=name,
            sequence=last[name].sequence + 1 if name in last else 1,
            reported_success=success,
        )
        for name, success in said.items()
        if name not in last or last[name].reported_success != success
    ]
    return context.store.append(rows), unplaced


def _subjects(
    path: Path,
    verdict: ReportedVerdict,
    places: dict[str, dict[str, Path | None]],
    read_now: set[str],
) -> list[str]:
    """Of several attempts at its task, a report is about the one whose file lies nearest."""
    if verdict.external_id is None:
        return sorted(read_now)

    def nearness(other: Path | None) -> int:
        return len(os.path.commonpath([path.resolve(), other.resolve()])) if other else 0

    found = {n: nearness(p) for n, p in places.get(verdict.external_id.lower(), {}).items()}
    nearest = max(found.values(), default=0)
    return sorted(name for name, near in found.items() if near == nearest)
