"""The host's end of a sandboxed supervisor: start it, hand it jobs, leave nothing behind."""

import base64
import contextlib
import json
import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from ..warehouse.errors import Fault
from .trees import Tree
from .workbench import Workbench

Ending = Literal["finished", "timeout", "crash"]

_START_SECONDS = 120
_GRACE_SECONDS = 30
_MAX_REPLY_BYTES = 128 << 20

# Set to make every worker in this process give up, as on Ctrl-C.
stopping = threading.Event()


class Stopped(Exception):
    """Work was abandoned. This is no Fault, so it can never be stored as an `error` verdict."""


@dataclass(frozen=True)
class Reply:
    events: list[dict[str, Any]]
    ending: Ending
    log: str


class Worker:
    """Runs jobs on its own copy of one tree. The sandbox starts with the first job."""

    def __init__(self, bench: Workbench, tree: Tree, preload: Sequence[str] = ()) -> None:
        self.bench, self.tree = bench, tree
        self._preload = list(preload)
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = contextlib.ExitStack()

    @classmethod
    def warm(cls, bench: Workbench, tree: Tree) -> Self:
        """A worker for many jobs: it imports pytest once, and each job is a fork."""
        return cls(bench, tree, bench.environment.warm_modules)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def run(self, action: str, files: Mapping[str, bytes], seconds: float, **job: Any) -> Reply:
        """Run a guest module's job, with `files` replaced for its duration."""
        if self._process is None:
            self._start()
        if job.get("trace") or job.get("record") or job.get("doctests"):
            job["sources"] = self.bench.modules(self.bench.tree)
        encoded = {path: base64.b64encode(data).decode() for path, data in files.items()}
        request = {"action": action, "files": encoded, "seconds": seconds, **job}
        answer = self._exchange(request, seconds + _GRACE_SECONDS)
        if answer is None or not {"events", "ending", "log", "dirty"} <= answer.keys():
            # The supervisor was sound until the job's code ran beside it.
            self.close()
            return Reply([], "crash", "The sandbox's supervisor was ended.")
        if answer["dirty"]:
            self.close()
        return Reply(answer["events"], answer["ending"], answer["log"])

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            assert process.stdin and process.stdout
            with contextlib.suppress(OSError):
                process.stdin.close()  # the supervisor ends its child, then itself
            process.stdout.close()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._cleanup.close()

    def _start(self) -> None:
        bench, enter = self.bench, self._cleanup.enter_context
        try:
            folder = tempfile.TemporaryDirectory(prefix="taskmill-", ignore_cleanup_errors=True)
            scratch = Path(enter(folder)).resolve()
            errors = enter(tempfile.TemporaryFile())  # noqa: SIM115
            bench.lay_out(self.tree, scratch)
            launch = bench.sandbox.launch(bench.runtime, scratch, bench.import_roots)
            self._process = subprocess.Popen(
                launch.command,
                cwd=scratch / "repo",
                env=launch.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            self.close()
            raise Fault(f"The {bench.sandbox.name} sandbox could not be set up: {error}") from error
        start = {"modules": self._preload, "memory_mb": bench.memory_mb}
        if self._exchange(start, _START_SECONDS) is None:
            errors.seek(0)
            detail = errors.read()[-600:].decode(errors="replace").strip()
            self.close()
            raise Fault(f"The {bench.sandbox.name} sandbox did not start: {detail or 'no answer'}")

    def _exchange(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | None:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        except BrokenPipeError:
            return None
        descriptor, deadline = self._process.stdout.fileno(), time.monotonic() + seconds
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        received = bytearray()
        while not received.endswith(b"\n"):
            if stopping.is_set():
                raise Stopped
            if time.monotonic() > deadline or len(received) > _MAX_REPLY_BYTES:
                return None
            if poller.poll(200):
                if not (chunk := os.read(descriptor, 1 << 20)):
                    return None
                received += chunk
        try:
            answer = json.loads(received)
        except ValueError:
            return None
        return answer if isinstance(answer, dict) else None
