"""Loads the rows that an export's plan names, a batch at a time."""

from collections.abc import Collection, Iterator
from dataclasses import fields

from ..datasets.exports import Format
from ..datasets.exports.episodes import Episodes
from ..datasets.exports.manifest import Manifest
from ..datasets.exports.plan import Plan
from ..datasets.exports.rows import RolloutRow, Row, TaskRow
from ..datasets.exports.spool import R, Spool
from ..environments.baseline import Baseline
from ..warehouse.layout import Layout
from ..warehouse.records import Overlay, Task, Verifier
from ..warehouse.store import Store
from .context import Context, log
from .manifests import under_manifest

_ROWS_AT_ONCE = 1000


class _SpooledStore(Store):
    """Or every batch would read these tables whole, and the time would grow with their square."""

    def __init__(self, layout: Layout, spool: Spool) -> None:
        super().__init__(layout)
        self._spool = spool

    def read(self, record: type[R], **where: str | int | Collection[str]) -> list[R]:
        keys = where.get(record.KEY[0], "")
        if (
            record not in (Task, Verifier, Overlay)
            or len(where) != 1
            or isinstance(keys, str | int)
        ):
            return super().read(record, **where)
        return self._spool.records(record, sorted(keys))


class _ForPrompts(Context):
    """A prompt needs nothing of the baselines, which are most of what a problem takes to load."""

    def _baselines(self, ids: Collection[str], case_ids: Collection[str]) -> dict[str, Baseline]:
        return dict.fromkeys(ids, Baseline((), (), ()))


class StoredRows:
    def __init__(
        self, context: Context, format: Format, wanted: Manifest, plan: Plan, spool: Spool
    ) -> None:
        self._context, self._format, self._wanted, self._plan = context, format, wanted, plan
        self.episodes, self._store = Episodes(spool), _SpooledStore(context.layout, spool)

    def groups(self) -> Iterator[list[RolloutRow]]:
        return self._plan.groups()

    def task_rows(self) -> Iterator[TaskRow]:
        levels = {level.effort.name: level for level in self._wanted.terms.levels}
        names, done = [field.name for field in fields(Row)], 0
        # A problem that is run keeps its trees for as long as its batch lasts.
        for batch in self._plan.batches(
            "tasks", _ROWS_AT_ONCE // (4 if self._format.images else 1)
        ):
            context, done = self._fresh_context(), done + len(batch)
            log.info("Writing the export: up to task row %d", done)
            pinned = {row["task_id"]: row["verifier_version"] for row in batch}
            problems = context.runnable(pinned.keys(), pinned)
            ids = {row["overlay_id"] for row in batch} - {None}
            overlays = {o.overlay_id: o for o in context.store.read(Overlay, overlay_id=ids)}
            for row in batch:
                yield TaskRow(
                    **{name: row[name] for name in names},
                    problem=problems[row["task_id"]],
                    overlay=overlays.get(row["overlay_id"]),
                    level=levels[row["effort"]],
                )

    def _fresh_context(self) -> Context:
        """A context keeps every workbench that it has made."""
        own, kind = self._context, Context if self._format.images else _ForPrompts
        fresh = kind(own.layout, under_manifest(own.settings, self._wanted), own.run_batches)
        fresh.sandbox, fresh.store = own.sandbox, self._store
        return fresh
