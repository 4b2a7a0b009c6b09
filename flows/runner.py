"""Runs an operation's batches as Prefect tasks."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.futures import as_completed, wait

from ..api.batches import abandoning, or_fault, run_batch
from ..environments.stopping import Stopped, stopping

B = TypeVar("B")
R = TypeVar("R")


@task(cache_policy=NO_CACHE, persist_result=False)
def _run_batch(call: Callable[[], Any]) -> Callable[[], Any]:
    """Batches and results travel inside callables, which Prefect does not walk field by field."""
    if stopping.is_set():
        raise Stopped
    result = call()
    return lambda: result


@cache
def _named(name: str) -> Any:
    return _run_batch.with_options(name=name)


def name_of(work: Callable[[B], object], batch: Any) -> str:
    """Such as `grade-batch`. A batch that is its own work goes by its class."""
    found: Any = batch[1] if work is run_batch else work
    while isinstance(found, partial):
        found = found.args[0] if found.func is or_fault else found.func
    name = getattr(found, "__name__", type(found).__name__)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", name.strip("_")).lower()


def recorded(name: str, call: Callable[[], R]) -> R:
    """In this thread, and inside a flow as one of its tasks."""
    return _named(name)(call)() if FlowRunContext.get() else call()


def prefect_batches(work: Callable[[B], R], batches: Sequence[B], /) -> Iterator[R]:
    futures: list[Any] = []
    with abandoning(lambda: wait(futures)):
        futures.extend(_named(name_of(work, b)).submit(partial(work, b)) for b in batches)
        for future in as_completed(futures):
            yield future.result()()
