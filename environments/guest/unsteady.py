"""A pytest plugin that reports which tests reach for the network, the clock or chance."""

from __future__ import annotations

import concurrent.futures
import functools
import ipaddress
import multiprocessing.process
import os
import queue
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .supervisor import Emit

_STALLS_IN_A_TEST = 20
_SPAWNS = ("subprocess.Popen", "os.fork", "os.posix_spawn")
# With the place of `timeout` among the arguments. Most reach a lock only if they have to wait.
_TIMED_WAITS = (
    (threading.Condition, "wait", 1),
    (threading.Condition, "wait_for", 2),
    (threading.Event, "wait", 1),
    (threading.Semaphore, "acquire", 2),
    (threading.Thread, "join", 1),
    (queue.Queue, "get", 2),
    (concurrent.futures.Future, "result", 1),
    (multiprocessing.process.BaseProcess, "join", 1),
    (subprocess.Popen, "wait", 1),
    (subprocess.Popen, "communicate", 2),
)


class Unsteady:
    """With `stall`, that many seconds seem to pass at each of a test's first looks at the clock.

    A stall cannot be feigned between threads or processes. So a test is said to use a `race` if it
    waits for less than `stall` beside one, or sets an alarm that is as short.
    """

    def __init__(self, stall: float, emit: Emit) -> None:
        self._stall, self._emit = stall, emit
        self._uses: set[str] = set()
        self._stalls_left, self._lost = 0, 0.0
        self._earlier_threads: set[threading.Thread] = set()
        self._has_company = self._is_running = False
        sys.addaudithook(self._audit)
        _watch(os, "urandom", self._note_chance)
        _watch(random, "_urandom", self._note_chance)
        _watch(random.Random, "seed", self._note_seed)
        _watch(threading.Thread, "start", self._note_thread)
        if stall:
            from .clocks import stall_clocks

            stall_clocks(self._note_reading)
            _watch(time, "sleep", self._note_sleep)
            for owner, name, place in _TIMED_WAITS:
                _watch(owner, name, functools.partial(self._note_timeout, place))
            _watch(signal, "alarm", self._note_deadline)
            _watch(signal, "setitimer", lambda _, seconds, *__: self._note_deadline(seconds))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._uses, self._stalls_left = set(), _STALLS_IN_A_TEST
        self._earlier_threads = set(threading.enumerate()) - {threading.current_thread()}
        self._has_company, self._is_running = bool(self._earlier_threads), True
        result = yield
        if self._uses:
            self._emit({"unsteady": item.nodeid, "uses": sorted(self._uses)})
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        """The verdict is in, so a short wait for a thread to end decides nothing."""
        self._is_running = False

    def _note_chance(self, *_: object) -> None:
        self._uses.add("chance")

    def _note_seed(self, _: object, a: object = None, *__: object, **___: object) -> None:
        if a is None:
            self._uses.add("chance")

    def _note_thread(self, thread: threading.Thread) -> None:
        self._uses.add("chance")
        self._has_company = True
        if isinstance(thread, threading.Timer):
            self._note_deadline(thread.interval)

    def _note_sleep(self, seconds: object) -> None:
        """`subprocess` sleeps to poll a child, which sets no deadline."""
        if _caller() != "subprocess":
            self._note_wait(seconds)

    def _note_timeout(self, place: int, *args: object, **options: object) -> None:
        self._note_wait(args[place] if len(args) > place else options.get("timeout"))

    def _note_wait(self, seconds: object) -> None:
        """An earlier test's thread that still polls says nothing about this one."""
        if self._has_company and threading.current_thread() not in self._earlier_threads:
            self._note_deadline(seconds)

    def _note_deadline(self, seconds: object) -> None:
        if self._is_running and isinstance(seconds, (int, float)) and 0 < seconds < self._stall:
            self._uses.add("race")

    def _note_reading(self) -> int:
        if self._stalls_left:
            self._uses.add("clock")
            self._stalls_left -= 1
            self._lost += self._stall
        return int(self._lost)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The network is refused before any packet leaves, so that all back ends behave alike."""
        if event in _SPAWNS:
            self._has_company = True
        elif (host := _host_in(event, arguments)) is not None and not _is_local(host):
            self._uses.add("network")
            raise socket.gaierror(socket.EAI_NONAME, "the tests have no network")


def _watch(owner: object, name: str, note: Callable[..., object]) -> None:
    original = getattr(owner, name)

    def noted(*args: Any, **options: Any) -> Any:
        note(*args, **options)
        return original(*args, **options)

    # A built-in does not become a method in a class, and neither does a partial.
    stand_in = noted if isinstance(owner, type) else functools.partial(noted)
    setattr(owner, name, functools.update_wrapper(stand_in, original))


def _caller() -> str:
    """The nearest module on the stack that is not this one."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    return frame.f_globals.get("__name__", "")


def _host_in(event: str, arguments: tuple[Any, ...]) -> str | None:
    host = None
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    return os.fsdecode(host) if isinstance(host, (str, bytes)) else None


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified
