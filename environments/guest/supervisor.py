"""Reads jobs from the host, runs each in a forked child and answers with the child's events.

The supervisor never imports the repository, so every child starts from the same clean state.
"""

from __future__ import annotations

import base64
import contextlib
import gc
import importlib
import json
import os
import resource
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

Event = dict[str, Any]
Emit = Callable[[Event], None]

_MAX_EVENT_BYTES = 64 << 20
_MAX_FILE_BYTES = 256 << 20
_LOG = os.path.join(os.pardir, "output.log")


def serve() -> None:
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: Event) -> None:
        replies.write(json.dumps(message).encode() + b"\n")
        replies.flush()

    start = json.loads(jobs.readline())
    _warm_up(start["modules"])
    stamps = _stamps()
    reply({"ready": True})
    for line in jobs:
        job = json.loads(line)
        action = importlib.import_module(f"{__package__}.{job['action']}").run
        saved = {path: _swap(path, base64.b64decode(data)) for path, data in job["files"].items()}
        result = _supervise(action, job, start["memory_mb"], jobs.fileno(), replies.fileno())
        for path, data in saved.items():
            _swap(path, data)
            stamps[os.path.join(os.curdir, path)] = _stamp(path)
        now = _stamps()
        for path in now.keys() - stamps.keys():
            with contextlib.suppress(OSError):
                os.remove(path)
                del now[path]
        reply({**result, "dirty": now != stamps})


def _warm_up(modules: list[str]) -> None:
    gc.disable()
    for name in modules:
        # Only a head start: the child imports for itself whatever fails here.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    gc.freeze()
    gc.set_threshold(20_000)  # pytest makes objects by the thousand, and few of them are garbage
    gc.enable()


def _swap(path: str, data: bytes) -> bytes:
    with open(path, "r+b") as file:
        before = file.read()
        file.seek(0)
        file.write(data)
        file.truncate()
    return before


def _stamp(path: str) -> tuple[int, int, int]:
    status = os.lstat(path)
    return status.st_mtime_ns, status.st_size, status.st_mode


def _stamps() -> dict[str, tuple[int, int, int]]:
    """Bytecode is left out: Python checks it against its source by hash."""
    paths = (os.path.join(top, name) for top, _, names in os.walk(os.curdir) for name in names)
    return {path: _stamp(path) for path in paths if not path.endswith(".pyc")}


def _supervise(
    action: Callable[[Event, Emit], None], job: Event, memory_mb: int, jobs: int, replies: int
) -> Event:
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        for descriptor in (reader, jobs, replies):
            os.close(descriptor)
        _be_child(action, job, memory_mb, writer)
    os.close(writer)
    try:
        events, ending = _collect(reader, jobs, job["seconds"])
    finally:
        os.close(reader)
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return {"events": events, "ending": ending, "log": _log_tail()}


def _be_child(
    action: Callable[[Event, Emit], None], job: Event, memory_mb: int, writer: int
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        log = os.open(_LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        # Bound now, since tests may replace the modules' attributes.
        channel, dumps = os.fdopen(writer, "wb"), json.dumps

        def emit(event: Event) -> None:
            channel.write(dumps(event).encode() + b"\n")
            channel.flush()

        action(job, emit)
        sys.stdout.flush()
        emit({"finished": True})
    except BaseException:
        sys.excepthook(*sys.exc_info())  # pyright: ignore[reportArgumentType]
    finally:
        os._exit(0)


def _collect(reader: int, jobs: int, seconds: float) -> tuple[list[Event], str]:
    """Gather events until the child ends. An event's `limit` is the time allowed until the next."""
    events: list[Event] = []
    final = deadline = time.monotonic() + seconds
    pending, size = b"", 0
    while True:
        ready, _, _ = select.select([reader, jobs], [], [], max(0, deadline - time.monotonic()))
        if jobs in ready:  # the host sends nothing during a job, so it has gone
            raise SystemExit
        if not ready or time.monotonic() > final:
            return events, "timeout"
        chunk = os.read(reader, 1 << 20)
        size += len(chunk)
        if not chunk or size > _MAX_EVENT_BYTES:
            return events, "crash"
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
                deadline = min(final, time.monotonic() + event.get("limit", seconds))
            except (ValueError, TypeError, AttributeError, RecursionError):
                return events, "crash"
            if event.get("finished"):
                return events, "finished"
            events.append(event)


def _log_tail() -> str:
    try:
        with open(_LOG, "rb") as file:
            file.seek(max(0, os.path.getsize(_LOG) - 3000))
            return file.read(3000).decode(errors="replace")
    except OSError:
        return ""
