"""The host's end of a sandboxed supervisor: start it, hand it jobs, leave nothing behind."""

import base64
import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NoReturn, Self

from ..warehouse.errors import Fault
from .endings import Ending
from .extensions import COMPILED, DoesNotCompile
from .preparations import NO_LOOPBACK, built_files, service_failure
from .sandboxes.base import Channel
from .stopping import Stopped, stopping
from .trees import Tree, edited
from .workbench import Workbench

_START_SECONDS = 120
_BUILD_SECONDS = 900
_GRACE_SECONDS = 30
# Cases touch no socket, so they need no service.
_SERVED = ("run_tests", "run_junit", "run_command", "run_desk")
_MAX_REPLY_BYTES = 128 << 20


@dataclass(frozen=True)
class Reply:
    events: list[dict[str, Any]]
    ending: Ending
    log: str


class Worker:
    """Runs jobs on its own copy of a tree. The sandbox starts with the first job."""

    def __init__(
        self, bench: Workbench, tree: Tree, preload: Sequence[str] = (), *, lasting: bool = False
    ) -> None:
        """With `lasting`, each job finds the tree as the one before has left it."""
        self.bench, self.tree, self._lasting = bench, tree, lasting
        self._preload = list(preload)
        self._channel: Channel | None = None
        self._is_filled = self._is_served = False
        self.build_failure: str | None = None  # of the tree that was sent last
        self.effort = 0.0  # roughly in seconds, but counted, so that it is the same on any machine
        self._cleanup = contextlib.ExitStack()

    @classmethod
    def warm(cls, bench: Workbench, tree: Tree) -> Self:
        """A worker for many jobs: it imports pytest once, and each job is a fork."""
        return cls(bench, tree, bench.environment.warm_modules)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def switch_to(self, tree: Tree) -> None:
        """Later jobs get this tree, and no file or process of the earlier ones."""
        self.tree, self._is_filled = tree, False

    def move_to(self, bench: Workbench) -> None:
        """To another revision of the same environment."""
        self.bench = bench
        self.switch_to(bench.tree)

    def run(self, action: str, files: Mapping[str, bytes], seconds: float, **job: Any) -> Reply:
        """Run a guest module's job, with `files` replaced for its duration."""
        if any(map(self.bench.extensions.is_source, files)):
            tree = self.tree
            self.switch_to(edited(tree, files))
            try:
                return self.run(action, {}, seconds, **job)
            finally:
                self.switch_to(tree)
        if job.get("trace") or job.get("record") or job.get("doctests"):
            job.setdefault("sources", self.bench.modules(self.bench.tree))
        encoded = {path: base64.b64encode(data).decode() for path, data in files.items()}
        request = {"action": action, "files": encoded, "seconds": seconds, **job}
        # A sandbox that is lost once may be the machine's doing. Twice, it is the job's.
        for _ in range(2):
            self._prepare()
            if self.build_failure is not None and not self._lasting:
                return Reply([], "build", self.build_failure)
            if action in _SERVED and (failure := self._serve(encoded)):
                return Reply([], "services", failure)
            if (answer := self._exchange(request, seconds + _GRACE_SECONDS)) is not None:
                # What a service has stored must not reach the next job.
                self._is_filled = not answer["dirty"] and (self._lasting or not self._is_served)
                self.effort += _effort(action, answer)
                return Reply(answer["events"], answer["ending"], answer["log"])
            self.close()
            if self._lasting:
                raise Fault("The sandbox was lost, and the agent's work with it.")
        return Reply([], "crash", "The sandbox's supervisor was ended.")

    def shell(self, command: str, seconds: float = 60) -> tuple[int | Ending, str]:
        """The exit status or what cut the command short, and its last megabyte of output."""
        reply = self.run("run_command", {}, seconds, command=command, log_bytes=1 << 20)
        return reply.events[-1]["status"] if reply.ending == "finished" else reply.ending, reply.log

    def start(self) -> str:
        """Start the sandbox now, and return the tree's folder in it."""
        self._prepare()
        assert self._channel is not None
        return f"{self._channel.scratch}/repo"

    def close(self) -> None:
        self._channel, self._is_filled = None, False
        self._cleanup.close()

    def _prepare(self) -> None:
        if self._channel is not None and (self._is_filled or self._fill()):
            return
        self._open()
        if not self._fill():
            self._give_up()

    def _open(self) -> None:
        self.close()
        bench = self.bench
        try:
            plan = bench.plan(self.tree)
            channel = self._channel = self._cleanup.enter_context(bench.sandbox.start(plan))
        except OSError as error:
            raise Fault(f"The {bench.sandbox.name} sandbox could not be set up: {error}") from error
        cap = plan.process_cap if channel.caps_processes else None
        start = {
            "scratch": channel.scratch,
            "isolated": bench.sandbox.isolated,
            "modules": self._preload,
            "lasting": self._lasting,
            "limits": {**asdict(bench.limits), "process_cap": cap},
        }
        if self._exchange(start, _START_SECONDS) is None:
            self._give_up()

    def _give_up(self) -> NoReturn:
        detail = (self._channel and self._channel.complaint()) or "no answer"
        self.close()
        raise Fault(f"The {self.bench.sandbox.name} sandbox did not start: {detail}")

    def compile(self, tree: Tree) -> Tree:
        """The modules that the build command makes in this other tree. Raises DoesNotCompile."""
        if self._channel is None:
            self._open()
        environment = self.bench.environment
        job = {"command": environment.build_command, "version": environment.version}
        job["wanted"] = COMPILED.pattern
        request = {"action": "run_build", "files": {}, "seconds": _BUILD_SECONDS, **job}
        answer = self._send(tree) and self._exchange(request, _BUILD_SECONDS + _GRACE_SECONDS)
        self._is_filled = False
        if not answer:
            self.close()
            raise Fault(f"The {self.bench.sandbox.name} sandbox was lost during a build.")
        return built_files(answer)

    def _serve(self, files: dict[str, str]) -> str | None:
        """Start the environment's services unless they run. Returns why, if they do not start."""
        commands = self.bench.environment.start
        if self._is_served or not commands:
            return None
        if not self.bench.sandbox.isolated:
            raise Fault(f"{self.bench.environment.repo_id}: {NO_LOOPBACK}.")
        job = {"commands": commands, "serves": True, "seconds": _START_SECONDS}
        answer = self._exchange(
            {"action": "run_services", "files": files, **job}, _START_SECONDS + _GRACE_SECONDS
        )
        if answer is None:
            self._open()  # which raises if the machine is to blame
            return "The sandbox's supervisor was ended."
        failure = service_failure(answer)
        self._is_served = self._is_filled = failure is None
        self.effort += 1
        return failure

    def _fill(self) -> bool:
        try:
            compiled, self.build_failure = self.bench.extensions.of(self.tree, self.compile), None
        except DoesNotCompile as error:
            compiled, self.build_failure = {}, str(error)
        return self._send({**self.tree, **compiled})

    def _send(self, tree: Tree) -> bool:
        self._is_served = False
        files = self.bench.scratch_files(tree, compiled=not self._lasting)
        listing = [(path, file.mode, len(file.data)) for path, file in files.items()]
        contents = b"".join(file.data for file in files.values())
        self._is_filled = self._exchange({"tree": listing}, _START_SECONDS, contents) is not None
        return self._is_filled

    def _exchange(
        self, request: dict[str, Any], seconds: float, contents: bytes = b""
    ) -> dict[str, Any] | None:
        assert self._channel is not None
        deadline, received = time.monotonic() + seconds, bytearray()
        try:
            self._channel.send(json.dumps(request).encode() + b"\n" + contents)
            while not received.endswith(b"\n"):
                if stopping.is_set():
                    raise Stopped
                if time.monotonic() > deadline or len(received) > _MAX_REPLY_BYTES:
                    return None
                received += self._channel.receive(0.2)
            return json.loads(received)
        except (EOFError, OSError, ValueError, RecursionError):
            return None


def _effort(action: str, answer: dict[str, Any]) -> float:
    """A start, an amount for each case or test, and more for a hang."""
    start, each, hang = (0.11, 0.002, 1) if action == "run_tests" else (0.04, 0.0003, 0.4)
    count = sum("test" in event or "seen" in event for event in answer["events"])
    return start + each * count + hang * (answer["ending"] == "timeout")
