"""The `import` operation for rollouts: stores what other harnesses did, and grades what it can."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..environments.patches import patch_size
from ..environments.pools import read_pools
from ..rollouts.episodes import Episode
from ..rollouts.readers import ReportedVerdict
from ..rollouts.recording import record
from ..rollouts.spending import prices_of
from ..warehouse.errors import BadInput, Refused, unknown_choice
from ..warehouse.records import BadRow, Checkpoint, Overlay, ParkedRollout, Record, Report, Rollout
from .checkpoints import EFFORTS, add_checkpoint, check_name
from .context import Context, log
from .finding_rollouts import Arrival, Finder
from .grading import grade_rollouts
from .importing import Importing, store_pool
from .joining import Joiner, parked_imports
from .pairing import Known, pair_up
from .purged import Refusals, refusal
from .refusing import mention_left_out, storable, without_purged
from .suspecting import inspect_steps


@dataclass(frozen=True)
class Details:
    """What the files may not say."""

    task: str | None = None
    overlay: str | None = None
    effort: str | None = None
    group: str | None = None
    patch: bytes | None = None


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
    finder = Finder(name, details.group, context.settings.imports.tools)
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
        stored = [Known(**row) for row in context.fetch("imported", checkpoint=name)]
        new, ids = _store(context, checkpoint, details, arrivals, stored)
        reports, unplaced = _reports(context, name, arrivals, finder.verdicts, ids)
        bad_rows = storable(context, [*finder.bad_rows, *unplaced])
        context.store.append(bad_rows)
        inspect_steps(context, sorted(set(ids.values())))
        verdicts = {}
        if problem := context.isolation_problem("Their code"):
            log.warning("They are stored, and not graded. %s", problem)
        else:
            verdicts = grade_rollouts(context, name)
        states = context.fetch("import_states", rollout_ids=list(ids.values()))
    if lacking := sum(row["effort"] not in EFFORTS for row in states):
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
        waiting=dict(Counter(row["waiting"] for row in states if row["waiting"]).most_common()),
        cheats=sum(row["cheated"] for row in states),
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
        else refusals.of_rollout(found.external_id, found.prompt)
        for found in (arrival.trajectory for arrival in arrivals)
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


def _store(
    context: Context,
    checkpoint: Checkpoint,
    details: Details,
    arrivals: Sequence[Arrival],
    stored: Sequence[Known],
) -> tuple[int, dict[str, str]]:
    """Returns how many attempts are new, and the id under which each arrival is stored."""
    earlier, known = parked_imports(context), {row.rollout_id for row in stored}
    pairs = pair_up([Known.of(arrival, details.group) for arrival in arrivals], stored)
    transcripts: list[Record] = []
    waiting: dict[str, ParkedRollout] = {}
    outgoing = set(pairs.replaces.values())
    current = (row for row in stored if not row.is_replaced and row.rollout_id not in outgoing)
    indexes = Counter((row.task, row.effort) for row in current)
    for arrival in arrivals:
        name, found = arrival.rollout_id, arrival.trajectory
        if name in pairs.repeats or (name in known and name not in earlier):
            continue
        old = earlier.get(name)
        given = (details.patch, found.episode.patch, pairs.patches.get(name), old and old.patch)
        episode = replace(found.episode, patch=next((p for p in given if p is not None), None))
        prompt_tokens, output_tokens = episode.prompt_tokens, episode.output_tokens
        prices = prices_of(checkpoint) if episode.cost_usd is None else None
        if prices and prompt_tokens is not None and output_tokens is not None:
            cached = sum(call.cached_tokens or 0 for call in episode.calls)
            episode.cost_usd = prices.cost(prompt_tokens, output_tokens, cached)
        rows, fields = record(name, episode, context.settings.reward.usd_per_hour)
        task = (Known.of(arrival, details.group).task, found.effort)
        transcripts += rows
        waiting[name] = ParkedRollout(
            **fields,
            sequence=old.sequence if old else 0,
            group_id="",
            group_index=old.group_index if old else indexes[task],
            group=found.group or details.group,
            checkpoint=checkpoint.checkpoint,
            effort=found.effort,
            origin=found.format,
            external_id=found.external_id,
            task_id=details.task or (old and old.task_id),
            overlay_id=found.overlay_id or (old and old.overlay_id),
            shown_version=found.shown_version,
            replaces=pairs.replaces.get(name) or (old and old.replaces),
            solution=found.solution,
            completion=found.completion,
            prompt=found.prompt,
            system_prompt=_system_prompt(episode),
            error=episode.error,
        )
        indexes[task] += old is None
    for name, patch in pairs.patches.items():
        if name in earlier and name not in waiting:
            waiting[name] = replace(earlier[name], patch=patch, patch_lines=patch_size(patch)[1])
    attempts = [
        row if isinstance(row, Rollout) else replace(row, sequence=row.sequence + 1)
        for row in Joiner(context).join(list(waiting.values()))
        if row != earlier.get(row.rollout_id)
    ]
    reported = context.store.read(Report, rollout_id=pairs.replaces.values())
    heirs = {old: name for name, old in pairs.replaces.items()}
    inherited = [replace(row, rollout_id=heirs[row.rollout_id]) for row in reported]
    context.store.append([*transcripts, *inherited, *attempts])
    ids = {a.rollout_id: pairs.repeats.get(a.rollout_id, a.rollout_id) for a in arrivals}
    return len(waiting.keys() - known - pairs.replaces.keys()), ids


def _system_prompt(episode: Episode) -> str | None:
    given = (m.get("content") for m in episode.messages if m.get("role") in ("system", "developer"))
    return "\n".join(text for text in given if isinstance(text, str)) or None


def _reports(
    context: Context,
    checkpoint: str,
    arrivals: Sequence[Arrival],
    verdicts: Sequence[tuple[Path, ReportedVerdict]],
    ids: dict[str, str],
) -> tuple[int, list[BadRow]]:
    """Returns how many were new, and those that fit no one rollout."""
    said = {
        ids[arrival.rollout_id]: arrival.trajectory.reported_success
        for arrival in arrivals
        if arrival.trajectory.reported_success is not None
    }
    places: dict[str, dict[str, Path | None]] = {}
    for arrival in arrivals:
        name = (arrival.trajectory.external_id or "").lower()
        places.setdefault(name, {})[ids[arrival.rollout_id]] = arrival.path
    read_now = set(places)
    for row in context.fetch("imported", checkpoint=checkpoint):
        if (name := (row["external_id"] or "").lower()) not in read_now and not row["is_replaced"]:
            places.setdefault(name, {})[row["rollout_id"]] = None
    unplaced = []
    for path, verdict in verdicts:
        found = _subjects(path, verdict, places, set(ids.values()))
        if len(found) == 1:
            said[found[0]] = verdict.success
            continue
        reason = (
            f"It fits {len(found)} rollouts of {checkpoint}. Import it in one command with the "
            "predictions or trajectories that it is about, and no others."
        )
        place = verdict.external_id or "the file"
        unplaced.append(BadRow(file=str(path), place=place, reason=reason))
    last = {row.rollout_id: row for row in context.store.read(Report, rollout_id=said.keys())}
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
    return [name for name, near in found.items() if near == max(found.values())]
