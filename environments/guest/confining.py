"""Holds a job's processes to their limits, and ends every one of them afterwards.

The same checks run in every back end, so that a patch meets the same fate in each. What the kernel
enforces lies a little above them.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
import signal
from collections.abc import Collection
from typing import Any

from .scratch import Scratch

_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36


def guard_supervisor() -> None:
    """Keep jobs out of this process's memory and descriptors, and inherit their orphans.

    In an isolated sandbox it is process 1, which gets from inside only the signals it handles.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_SET_DUMPABLE, 0)
    _prctl(_SET_CHILD_SUBREAPER, 1)


def confine_child(limits: dict[str, Any]) -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _prctl(_SET_DUMPABLE, 1)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # if memory runs out, the kernel ends this and not the supervisor
    for kind, value in (
        (resource.RLIMIT_DATA, limits["memory_mb"] << 20),
        (resource.RLIMIT_FSIZE, (max(limits["disk_mb"], limits["output_mb"]) + 1) << 20),
        (resource.RLIMIT_NPROC, limits["process_cap"]),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError):  # the user's own limit is lower
            if value is not None:
                resource.setrlimit(kind, (value, value))


class Watch:
    """What one job has used."""

    def __init__(self, limits: dict[str, Any], scratch: Scratch, log: int) -> None:
        self._limits, self._scratch, self._log = limits, scratch, log
        self._used_before = scratch.used()

    def exceeded(self) -> str | None:
        limits, output = self._limits, os.fstat(self._log).st_size
        if output > limits["output_mb"] << 20:
            return "output"
        if self._scratch.used() - self._used_before - output > limits["disk_mb"] << 20:
            return "disk"
        processes = _descendants()
        if sum(_number(pid, "status", "Threads") for pid in processes) > limits["processes"]:
            return "processes"
        # Forks share pages, and the count that allows for it is slow, so it is only the second.
        if all(sum(map(kb, processes)) > limits["memory_mb"] << 10 for kb in (_resident, _share)):
            return "memory"
        return None


def end_child(child: int) -> None:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def orphans() -> set[int]:
    """Each of the processes that are left is one of these, or descends from one."""
    return {pid for pid in _descendants() if _number(pid, "status", "PPid") == os.getpid()}


def end_orphans(spared: Collection[int] = ()) -> None:
    if spared:
        _end_others(spared)
        return
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)  # raises once nothing is left
            # Process 1 of a namespace can reach all the others at once, and none beyond them.
            if not (left := [-1] if os.getpid() == 1 else _descendants()):
                return
            for pid in left:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            os.waitpid(-1, 0)


def _end_others(spared: Collection[int]) -> None:
    """Everything is stopped meanwhile, so that no process can outrun this by forking."""
    if not orphans().difference(spared):
        return
    _signal_all(signal.SIGSTOP)
    while left := orphans().difference(spared):
        for pid in left:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    _signal_all(signal.SIGCONT)


def _signal_all(number: int) -> None:
    for pid in [-1] if os.getpid() == 1 else _descendants():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def reap_orphans(child: int) -> None:
    """As init would, so that processes which have ended do not count against the limit."""
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) is not None:
        if ended.si_pid == child:
            return
        os.waitpid(ended.si_pid, 0)


def _descendants() -> list[int]:
    if os.getpid() == 1:
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]
    found = [os.getpid()]
    for pid in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                found += map(int, _read(pid, f"task/{thread}/children").split())
    return found[1:]


def _resident(pid: int) -> int:
    return _number(pid, "status", "VmRSS")


def _share(pid: int) -> int:
    return _number(pid, "smaps_rollup", "Pss") or _resident(pid)


def _number(pid: int, file: str, name: str) -> int:
    match = re.search(rf"(?m)^{name}:\s*(\d+)", _read(pid, file))
    return int(match[1]) if match else 0


def _read(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _prctl(option: int, value: int) -> None:
    with contextlib.suppress(ImportError):  # a Python that was built without libffi
        import ctypes

        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
