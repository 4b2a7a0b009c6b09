"""How an operation's batches are run. The logic in a batch knows nothing of what runs it."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ..environments.stopping import stopping
from ..warehouse.errors import Fault

B = TypeVar("B")
R = TypeVar("R")


class BatchRunner(Protocol):
    def __call__(self, work: Callable[[B], R], batches: Sequence[B], /) -> Iterator[R]:
        """Yield each batch's result when it is ready."""
        ...


@dataclass(frozen=True)
class Threads:
    """Threads are enough: a batch spends its time waiting for a sandbox."""

    workers: int

    def __call__(self, work: Callable[[B], R], batches: Sequence[B], /) -> Iterator[R]:
        with (
            ThreadPoolExecutor(self.workers) as pool,
            abandoning(lambda: pool.shutdown(cancel_futures=True)),
        ):
            for future in as_completed([pool.submit(work, batch) for batch in batches]):
                yield future.result()


def run_batch(numbered: tuple[int, Callable[[], R]]) -> tuple[int, R]:
    return numbered[0], numbered[1]()


def or_fault(batch: Callable[[], R]) -> R | Fault:
    """A raised fault would end the other batches too, though it may be one environment's."""
    try:
        return batch()
    except Fault as fault:
        return fault


@contextmanager
def abandoning(wait: Callable[[], object]) -> Iterator[None]:
    """On an error or Ctrl-C, have running batches give up, and wait for their sandboxes to go."""
    # Polars, once imported, has waits resume after Ctrl-C, which then shows only when a batch ends.
    signal.siginterrupt(signal.SIGINT, True)
    try:
        yield
    except BaseException:
        stopping.set()
        try:
            wait()
        finally:
            stopping.clear()
        raise
