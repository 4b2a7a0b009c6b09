"""Runs an operation's batches as Prefect tasks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed, wait

from ..api.batches import abandoning
from ..environments.workers import Stopped, stopping

B = TypeVar("B")
R = TypeVar("R")


@task(cache_policy=NO_CACHE, persist_result=False)
def _run_batch(call: Callable[[], Any]) -> Callable[[], Any]:
    """Batches and results travel inside callables, which Prefect does not walk field by field."""
    if stopping.is_set():
        raise Stopped
    result = call()
    return lambda: result


def prefect_batches(work: Callable[[B], R], batches: Sequence[B], /) -> Iterator[R]:
    name = getattr(work, "func", work).__name__.replace("_", "-")
    named = _run_batch.with_options(name=name)
    futures: list[Any] = []
    with abandoning(lambda: wait(futures)):
        futures.extend(named.submit(partial(work, batch)) for batch in batches)
        for future in as_completed(futures):
            yield future.result()()
