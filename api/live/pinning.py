"""The tasks that a gym serves, each at the version that it had when the run began."""

import itertools
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from ...datasets.terms import Level, Terms
from ...verifiers.in_image import ImageProblem
from ...verifiers.problems import Problem
from ...warehouse.errors import BadInput, unknown_choice
from ...warehouse.records import Overlay
from ..context import Context, log
from ..purged import Watch
from .requests import Start

# Tasks are read a page at a time, since those of one environment share most of what is read.
_PAGE_TASKS, _PAGES_KEPT, _TREES_KEPT = 100, 100, 128
_SAME_EXPORT = "Start the service with --manifest and the export that the trainer reads."


@dataclass(frozen=True)
class Assignment:
    start: Start
    problem: Problem | ImageProblem
    overlay: Overlay | None
    level: Level
    withheld: str | None  # why it earns no reward, whatever its verdict


class Pinned:
    def __init__(self, context: Context, terms: Terms, versions: Mapping[str, int] | None) -> None:
        """Without `versions`, it has every admitted task as it is now."""
        self._context, self.terms, self._lock = context, terms, threading.Lock()
        self._purges = Watch(context)
        rows, self._is_export = context.fetch("served_tasks"), versions is not None
        if versions is None:
            versions = {r["task_id"]: r["verifier_version"] for r in rows if r["is_admitted"]}
        self.versions = versions
        rows = [row for row in rows if versions.get(row["task_id"]) in row["versions"]]
        if missing := versions.keys() - {row["task_id"] for row in rows}:
            raise BadInput(
                f"{context.layout.root} lacks task {min(missing)} as the manifest has it. "
                "Name the workspace that the export came from with -w."
            )
        self._pages: dict[str, tuple[str, ...]] = {}
        for _, alike in itertools.groupby(rows, lambda row: row["environment_id"]):
            while page := tuple(row["task_id"] for row in itertools.islice(alike, _PAGE_TASKS)):
                self._pages |= dict.fromkeys(page, page)
        self._names = {(row["external_id"] or "").lower(): row["task_id"] for row in rows}
        self._unfit: dict[str, str] = {}
        self._refused: dict[str, str] = {}
        if self._is_export:
            self._note_unfit()
        else:
            held = context.fetch("quarantined_overlays")
            self._refused = {row["overlay_id"]: row["reason"] for row in held}
        self._page = lru_cache(_PAGES_KEPT)(self._read_page)
        self._problem = lru_cache(_TREES_KEPT)(self._own_copy)

    def _note_unfit(self) -> None:
        for row in self._context.fetch("unfit_for_training"):
            if row["task_id"] in self.versions:
                self._unfit[row["id"]] = f"It earns no reward, since it is now {row['state']}."
        if tasks := self._unfit.keys() & self.versions.keys():
            log.warning(
                "Tasks that have been quarantined or held out since the export earn no reward: "
                "%d, such as %s.",
                *(len(tasks), min(tasks)),
            )

    def assignment(self, start: Start) -> Assignment:
        name = start.task_id.lower()
        self._purges.require(name)
        if (task_id := name if name in self.versions else self._names.get(name)) is None:
            where = f"in the manifest. {_SAME_EXPORT}" if self._is_export else "admitted here."
            raise BadInput(f"No task with the whole id {start.task_id!r} is {where}")
        levels = {level.effort.name: level for level in self.terms.levels}
        if (level := levels.get(start.effort)) is None:
            raise BadInput(unknown_choice("effort level", start.effort, levels))
        for what, theirs, ours in (
            ("verifier version", start.verifier_version, self.versions[task_id]),
            ("lambda", start.cost_penalty, level.cost_penalty),
        ):
            if theirs is not None and not abs(theirs - ours) <= 1e-6 * ours:
                raise BadInput(
                    f"The trainer has {what} {theirs:g} for task {task_id}, and the service has "
                    f"{ours:g}. {_SAME_EXPORT}"
                )
        with self._lock:
            problem, overlays = self._problem(task_id), self._page(self._pages[task_id])[1]
        overlay = overlays.get(start.overlay_id or "")
        if start.overlay_id and (overlay is None or overlay.task_id != task_id):
            raise BadInput(
                f"Task {task_id} has no overlay {start.overlay_id!r}. "
                f"`taskmill show {task_id}` lists its overlays."
            )
        if reason := self._refused.get(start.overlay_id or ""):
            raise BadInput(f"Overlay {start.overlay_id} is quarantined. {reason}")
        withheld = self._unfit.get(task_id) or self._unfit.get(start.overlay_id or "")
        return Assignment(start, problem, overlay, level, withheld)

    def _read_page(
        self, page: tuple[str, ...]
    ) -> tuple[dict[str, Problem | ImageProblem], dict[str, Overlay]]:
        overlays = self._context.store.read(Overlay, task_id=page)
        return self._context.runnable(page, self.versions), {o.overlay_id: o for o in overlays}

    def _own_copy(self, task_id: str) -> Problem | ImageProblem:
        """A problem keeps the trees that it makes, and those should not last as long as a page."""
        return replace(self._page(self._pages[task_id])[0][task_id])
