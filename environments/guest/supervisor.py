"""Reads jobs from the host, runs each in a forked child and answers with the child's events.

Every child starts from the same state. The supervisor imports the repository only when the host
asks it to `load` the unchanged tree, which it never does for grading (see `loaded.py`).
"""

from __future__ import annotations

import base64
import contextlib
import gc
import importlib
import json
import os
import select
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from .confining import (
    Watch,
    confine_child,
    end_child,
    end_orphans,
    guard_supervisor,
    orphans,
    reap_orphans,
)
from .scratch import Scratch

Event = dict[str, Any]
Emit = Callable[[Event], None]
Action = Callable[[Event, Emit], None]
Prepare = Callable[[Event], Action]  # runs before the fork, and what it returns after it

_MAX_EVENT_BYTES = 64 << 20
_SECONDS_BETWEEN_CHECKS = 0.05


def serve() -> None:
    gc.disable()  # what it imports stays, and its own work leaves no cycles
    guard_supervisor()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: Event) -> None:
        replies.write(json.dumps(message).encode() + b"\n")
        replies.flush()

    start = json.loads(requests.readline())
    scratch = Scratch(start["scratch"], start["isolated"])
    # An agent may leave no folder in which a file can be made, so its log is made beforehand.
    lasting_log = _unnamed_file(scratch.root) if start["lasting"] else None
    _warm_up(start["modules"])
    services: set[int] = set()
    own = (requests.fileno(), replies.fileno())

    def answer_all(loaded: Prepare | None = None) -> NoReturn:
        """A load comes back in here from inside pytest, so that children carry on from there."""
        try:
            reply({"ready": True})
            for line in requests:
                request = json.loads(line)
                if "tree" in request:
                    services.clear()
                    end_orphans()
                    scratch.fill(request["tree"], requests)
                    reply({"ready": True})
                elif "load" in request:
                    reply({"refused": _module("loaded").load(request, scratch, answer_all)})
                else:
                    action = loaded(request) if loaded else _module(request["action"]).run
                    limits = start["limits"]
                    reply(_run_job(action, request, limits, scratch, own, lasting_log, services))
        except Exception:
            sys.excepthook(*sys.exc_info())  # pyright: ignore[reportArgumentType]
        finally:
            if not start["isolated"]:  # the host may have been killed
                with contextlib.suppress(OSError):
                    scratch.clear()
                    os.rmdir(scratch.root)
            os._exit(0)

    answer_all()


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


def _warm_up(modules: list[str]) -> None:
    # Imported before `asyncio`, `_asyncio` leaves it half built from Python 3.12 on.
    for name in sorted(modules, key=lambda name: name.startswith("_")):
        # Only a head start: the child imports for itself whatever fails here.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def _run_job(
    action: Action,
    job: Event,
    limits: Event,
    scratch: Scratch,
    own: tuple[int, int],
    lasting_log: int | None,
    services: set[int],
) -> Event:
    """`own` are the descriptors that lead from and to the host.

    With a `lasting_log`, the tree stays as the job leaves it. What a job that `serves` leaves
    running is added to the `services`, which outlive later jobs.
    """
    saved = {path: scratch.swap(path, base64.b64decode(d)) for path, d in job["files"].items()}
    log = _unnamed_file(scratch.root) if lasting_log is None else os.dup(lasting_log)
    watch = Watch(limits, scratch, log)
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        for descriptor in (reader, *own):
            os.close(descriptor)
        _be_child(action, job, limits, log, writer)
    os.close(writer)
    try:
        events, ending = _collect(child, reader, own[0], job["seconds"], watch)
        ending = watch.exceeded() or ending
    finally:
        os.close(reader)
        end_child(child)
        if job.get("serves"):
            services.update(orphans())
        end_orphans(services)
    wanted = job.get("log_bytes", 3000)
    tail = os.pread(log, wanted, max(0, os.fstat(log).st_size - wanted))
    os.ftruncate(log, 0)
    os.close(log)
    try:
        for path, data in saved.items():
            scratch.swap(path, data)
        is_kept = lasting_log is not None or job.get("serves")
        dirty = not is_kept and not scratch.tidy(allowance=limits["disk_mb"] << 18)
    except (OSError, RecursionError):
        dirty = True
    return {
        "events": events,
        "ending": ending,
        "log": tail.decode(errors="replace"),
        "dirty": dirty,
    }


def _unnamed_file(folder: str) -> int:
    path = os.path.join(folder, "output")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND)
    os.remove(path)
    return descriptor


def _be_child(action: Action, job: Event, limits: Event, log: int, writer: int) -> NoReturn:
    gc.freeze()  # or a collection would copy every page of what the supervisor has imported
    gc.set_threshold(20_000)  # pytest makes objects by the thousand, and few of them are garbage
    gc.enable()
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        confine_child(limits)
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


def _collect(
    child: int, reader: int, host: int, seconds: float, watch: Watch
) -> tuple[list[Event], str]:
    """Gather events until the child ends. An event's `limit` is the time allowed until the next."""
    events: list[Event] = []
    final = deadline = time.monotonic() + seconds
    next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
    pending, size = b"", 0
    while True:
        ready, _, _ = select.select([reader, host], [], [], _SECONDS_BETWEEN_CHECKS)
        if host in ready:  # it sends nothing during a job, so it has gone
            raise SystemExit
        now = time.monotonic()
        if now > next_check:
            reap_orphans(child)
            if exceeded := watch.exceeded():
                return events, exceeded
            next_check = now + _SECONDS_BETWEEN_CHECKS
        if now > (final if ready else deadline):
            return events, "timeout"
        if not ready:
            continue
        chunk = os.read(reader, 1 << 20)
        size += len(chunk)
        if not chunk or size > _MAX_EVENT_BYTES:
            return events, "output" if chunk else "crash"
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
                deadline = min(final, time.monotonic() + event.get("limit", seconds))
            except (ValueError, TypeError, AttributeError, RecursionError, OverflowError):
                return events, "crash"
            if event.get("finished"):
                return events, "finished"
            events.append(event)
