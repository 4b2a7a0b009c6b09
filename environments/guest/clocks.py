"""Makes the machine seem to stall, by moving every clock forward when it is read."""

from __future__ import annotations

import datetime
import functools
import gc
import importlib
import importlib.util
import sys
import time
from collections.abc import Callable
from typing import Any

import pytest

Lost = Callable[[], int]

_COUNTERS = ("time", "monotonic", "perf_counter", "process_time")
_CALENDARS = ("gmtime", "localtime", "ctime")


def stall_clocks(lost: Lost) -> None:
    """`lost` is called at each reading, and gives the seconds to add."""
    _spare_time_machine()
    for name in _COUNTERS:
        _replace(name, _count, lost, 1)
        _replace(f"{name}_ns", _count, lost, 10**9)
    for name in _CALENDARS:
        _replace(name, _convert, time.time)
    # The class is built in and refuses assignment. A subclass would change types and reprs.
    (methods,) = gc.get_referents(datetime.datetime.__dict__)
    for name in ("now", "utcnow"):
        methods[name] = classmethod(functools.partial(_now, methods[name], lost))
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def _replace(name: str, read: Callable[..., Any], *arguments: object) -> None:
    """With a partial, which like the built-in does not become a method in a class."""
    clock = getattr(time, name)
    setattr(time, name, functools.update_wrapper(functools.partial(read, clock, *arguments), clock))


def _count(clock: Callable[[], float], lost: Lost, unit: int) -> float:
    return clock() + lost() * unit


def _convert(convert: Callable[[float], Any], now: Callable[[], float], at: Any = None) -> Any:
    return convert(now() if at is None else at)


def _now(method: Any, lost: Lost, *arguments: Any, **options: Any) -> datetime.datetime:
    return method(*arguments, **options) + datetime.timedelta(seconds=lost())


def _spare_time_machine() -> None:
    """That library rewrites the built-in clocks in memory, and would crash on ours."""
    if importlib.util.find_spec("_time_machine"):
        travel = importlib.import_module("time_machine").travel
        travel.start = lambda _: pytest.skip("it sets the clock itself")
