"""A pytest plugin that reports which tests reach for the network, the clock or chance."""

from __future__ import annotations

import functools
import ipaddress
import os
import random
import socket
import sys
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .supervisor import Emit

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")
_STALLS_IN_A_TEST = 20


class Unsteady:
    """With `stall`, that many seconds seem to pass at each of a test's first looks at the clock."""

    def __init__(self, stall: float, emit: Emit) -> None:
        self._stall, self._emit = stall, emit
        self._uses: set[str] = set()
        self._stalls_left, self._lost = 0, 0.0
        sys.addaudithook(self._refuse_network)
        self._note(os, "urandom")
        self._note(random, "_urandom")
        self._note(threading.Thread, "start")
        self._note(random.Random, "seed", lambda _, a=None, *__, **___: a is None)
        for name in _CLOCKS if stall else ():
            # A partial, like the built-in that it replaces, does not become a method in a class.
            for suffix, unit in (("", 1), ("_ns", 10**9)):
                clock = getattr(time, name + suffix)
                stalled = functools.partial(self._read, clock, unit)
                setattr(time, name + suffix, functools.update_wrapper(stalled, clock))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._uses, self._stalls_left = set(), _STALLS_IN_A_TEST
        result = yield
        if self._uses:
            self._emit({"unsteady": item.nodeid, "uses": sorted(self._uses)})
        return result

    def _note(self, owner: object, name: str, applies: Callable[..., bool] | None = None) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def noted(*args: Any, **options: Any) -> Any:
            if applies is None or applies(*args, **options):
                self._uses.add("chance")
            return original(*args, **options)

        setattr(owner, name, noted)

    def _read(self, clock: Callable[[], float], unit: int) -> float:
        if self._stalls_left:
            self._uses.add("clock")
            self._stalls_left -= 1
            self._lost += self._stall
        return clock() + int(self._lost) * unit

    def _refuse_network(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Before any packet leaves, so that the process back end behaves like the others."""
        if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            host = arguments[0]
        elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        else:
            return
        if isinstance(host, (str, bytes)) and not _is_local(os.fsdecode(host)):
            self._uses.add("network")
            raise socket.gaierror(socket.EAI_NONAME, "the tests have no network")


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified
