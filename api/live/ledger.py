"""Stores live episodes beside whatever else writes, so that a refresh never stops a run."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from ...warehouse import appends
from ...warehouse.errors import Fault
from ...warehouse.records import Attempt, Checkpoint, GivenReward, ParkedRollout, Record, Rollout
from ..context import Context
from ..purged import Refusals, Watch

_GATHER_SECONDS = 5


class _Overtaken(Exception):
    """By a purge."""


class Ledger:
    """Episodes that end together share their Parquet parts, and each waits until it is stored."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._workers = context.settings.worker_count
        self._changed, self._writing = threading.Condition(), threading.Lock()
        self._rows: list[Record] = []
        self._stored: Future[None] = Future()
        self._grading = 0
        self._purges = Watch(context)
        self._checkpoints = set[str]()
        self._episodes: dict[str, set[str]] = {}  # by run

    @contextmanager
    def grading(self) -> Iterator[None]:
        """While there is enough of this to keep every worker busy, rows are gathered."""
        with self._changed:
            self._grading += 1
        try:
            yield
        finally:
            with self._changed:
                self._grading -= 1
                self._changed.notify_all()

    def store(self, rows: Sequence[Record]) -> None:
        if not rows:
            return
        with self._changed:
            stored, is_first = self._stored, not self._rows
            self._rows += rows
        if is_first:
            self._write_gathered(stored)
        stored.result()
        for row in (row for row in rows if isinstance(row, Rollout)):
            self._purges.require(row.task_id)

    def _write_gathered(self, stored: Future[None]) -> None:
        deadline = time.monotonic() + _GATHER_SECONDS
        with self._writing:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._grading < self._workers, deadline - time.monotonic()
                )
                rows, self._rows, self._stored = self._rows, [], Future()
            try:
                self._write(rows)
                stored.set_result(None)
            except OSError as error:
                stored.set_exception(self._unwritable(error))
            except BaseException as error:
                stored.set_exception(error)

    def _unwritable(self, error: OSError) -> Fault:
        return Fault(f"{self._store.layout.root} cannot be written ({error}). Check its disk.")

    def _write(self, rows: list[Record]) -> None:
        names = {row.checkpoint for row in rows if isinstance(row, Checkpoint)}
        if names - self._checkpoints:
            self._checkpoints = set(self._store.values(Checkpoint, "checkpoint"))
        new = [
            r
            for r in rows
            if not isinstance(r, Checkpoint) or r.checkpoint not in self._checkpoints
        ]
        self._append(sorted(new, key=lambda row: isinstance(row, Attempt)))
        self._checkpoints |= names
        for row in rows:
            if isinstance(row, GivenReward) and row.run in self._episodes:
                self._episodes[row.run].add(row.episode_id)

    def _append(self, rows: list[Record]) -> None:
        """Episodes that were open when their repository was purged are not stored."""
        refusals = self._purges.refusals()

        def check() -> None:
            if self._purges.refusals() is not refusals:
                raise _Overtaken

        try:
            self._store.append_beside(_without_purged(rows, refusals), check)
        except _Overtaken:
            self._append(rows)

    def given(self, episode_id: str, run: str | None = None) -> GivenReward | None:
        """What a stored episode earned. With its run, one that is new is told apart quickly."""
        try:
            appends.finish(self._store.layout)
        except OSError as error:
            raise self._unwritable(error) from error
        if run is not None and run not in self._episodes:
            with self._writing:
                (found,) = self._context.fetch("given_episodes", run=run)
                self._episodes.setdefault(run, set(found["episode_ids"] or ()))
        if run is not None and episode_id not in self._episodes[run]:
            return None
        rows = self._context.fetch("given_reward", episode_id=episode_id, run=run)
        return GivenReward(**rows[0]) if rows else None


def _without_purged(rows: list[Record], refusals: Refusals) -> list[Record]:
    attempts = (row for row in rows if isinstance(row, Rollout | ParkedRollout))
    gone = [row for row in attempts if refusals.of_task_id(row.task_id or "")]
    ids = {name for row in gone for name in (row.rollout_id, row.episode_id) if name}
    return [
        row
        for row in rows
        if (getattr(row, "rollout_id", None) or getattr(row, "episode_id", None)) not in ids
    ]
