"""Runs an operation's batches on the nodes, and on the driver those that cannot leave it."""

import contextvars
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

from ...api.batches import B, R, abandoning
from ...warehouse.errors import Fault
from ..runner import name_of, recorded
from .connection import Lost, NodeRunner
from .members import MAX_LOSSES, Members
from .parcels import Immobile, Packer, Parcel
from .placing import Backlog, Node, Wants
from .use import count

_POLL_SECONDS, _MAX_THREADS = 0.5, 100_000


@dataclass
class _Job:
    call: Callable[[], Any]
    name: str
    parcel: Parcel | None = None
    losses: int = 0


class ClusterBatches:
    def __init__(self, members: Members, runner: NodeRunner) -> None:
        self._members, self._runner = members, runner
        self._open: WeakSet[Generator[Any, None, None]] = WeakSet()

    def __call__(self, work: Callable[[B], R], batches: Sequence[B], /) -> Iterator[R]:
        jobs = [_Job(partial(work, batch), name_of(work, batch)) for batch in batches]
        self._open.add(results := _Round(self._members, self._runner).run(jobs))
        return results

    def close(self) -> None:
        """An error's traceback can keep a caller's unfinished results, and so their batches."""
        for results in list(self._open):
            results.close()


class _Round:
    """Each batch that is under way has a thread here, which starts others when it ends."""

    def __init__(self, members: Members, runner: NodeRunner) -> None:
        self._members, self._runner = members, runner
        self._backlog, self._here = Backlog[_Job](), deque[_Job]()
        self._room_here, self._is_over = members.settings.worker_count, False
        self._ended = SimpleQueue[Future[list[Any]]]()
        self._pool, self._context = ThreadPoolExecutor(_MAX_THREADS), contextvars.copy_context()

    def run(self, jobs: Sequence[_Job]) -> Generator[Any, None, None]:
        packer, left = Packer(), len(jobs)
        for job in jobs:
            self._queue(job, packer)
        with self._pool, abandoning(self._give_up):
            while left:
                self._start_more()
                with suppress(Empty):
                    ended = self._ended.get(timeout=_POLL_SECONDS)
                    left -= len(results := ended.result())
                    yield from results

    def _queue(self, job: _Job, packer: Packer) -> None:
        try:
            parcel = packer.pack(job.call)
            self._backlog.add(self._members.wants(parcel), job)
            job.parcel = parcel
        except (Immobile, Fault, OSError):  # a damaged environment is for the batch to report
            self._here.append(job)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            self._members.tell(
                f"Each {job.name} runs on this machine, as it cannot be sent: {error}"
            )
            self._here.append(job)

    def _give_up(self) -> None:
        with self._members.lock:
            self._is_over = True
        self._pool.shutdown()

    def _start_more(self) -> None:
        with self._members.lock:
            if self._is_over:
                return
            nodes = self._members.nodes() if self._backlog else []
            self._here += self._backlog.unwanted(nodes)
            for node, wants, job in self._backlog.assign(nodes):
                self._start(self._run_on, node, wants, job, wants.needs <= node.has)
            while self._here and self._room_here:
                self._room_here -= 1
                self._start(self._run_here, self._here.popleft())

    def _start(self, run: Callable[..., list[Any]], *arguments: Any) -> None:
        def run_and_go_on() -> list[Any]:
            results = run(*arguments)
            with suppress(Fault):  # the caller's thread meets it too, and this result is kept
                self._start_more()
            return results

        self._pool.submit(self._context.copy().run, run_and_go_on).add_done_callback(
            self._ended.put
        )

    def _run_here(self, job: _Job) -> list[Any]:
        result = recorded(job.name, job.call)
        with self._members.lock:
            self._room_here += 1
            count(self._members.use.on_driver, job.name)
        return [result]

    def _run_on(self, node: Node, wants: Wants, job: _Job, is_warm: bool) -> list[Any]:
        """Its result, or none if it is to be run again."""
        members = self._members
        try:
            results = recorded(job.name, partial(self._send, node, job, is_warm))
        except Lost as lost:
            members.note_loss(node, lost)
            results, wants, job.losses = [], wants.after_loss(node), job.losses + 1
            if job.losses >= MAX_LOSSES:
                raise Fault(
                    f"A {job.name} was lost {job.losses} times, last on the Ray node {node.name} "
                    f"({lost}). See Ray's logs there, and whether the node has enough memory."
                ) from None
        finally:
            with members.lock:
                node.busy -= 1
        if not results:
            with members.lock:
                self._backlog.add(wants, job)
        return results

    def _send(self, node: Node, job: _Job, is_warm: bool) -> list[Any]:
        members, parcel = self._members, job.parcel
        assert parcel
        outcome = self._runner.run(members.order(parcel, node), node.id)
        members.hear(node, parcel, outcome)
        if not outcome.has_run:
            return []
        with members.lock:
            use = members.use_of(node)
            count(use.batches, job.name)
            use.warm_batches += is_warm
            use.batch_bytes += members.bytes_for(parcel, node)
        return [outcome.result()]
