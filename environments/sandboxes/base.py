"""What every sandbox back end offers."""

import socket
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from ...warehouse.records import Environment

GUEST = Path(__file__).resolve().parent.parent / "guest"
# Where an isolated sandbox has things. Only /tmp and /dev/shm can be written, and both are memory.
RUNTIME_INSIDE, GUEST_INSIDE, SCRATCH_INSIDE = "/opt/runtime", "/opt/taskmill", "/tmp/sandbox"
COMMAND_INSIDE = (f"{RUNTIME_INSIDE}/bin/python", f"{GUEST_INSIDE}/launch.py")
NOBODY = 65534
HOSTNAME = "sandbox"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # Docker's default
SHARED_MEMORY_BYTES = 64 << 20

_SEND_SECONDS = 120


@dataclass(frozen=True)
class Limits:
    """What one job may use. Its time limit comes with the job."""

    memory_mb: int
    processes: int
    disk_mb: int
    output_mb: int


@dataclass(frozen=True)
class Plan:
    """What a sandbox is started with. The tree is no part of it: that is sent over the channel."""

    runtime: Path
    python: str
    packages: tuple[str, ...]
    import_roots: tuple[str, ...]
    limits: Limits
    tree_bytes: int
    workspace: Path
    cache: Path
    assignments: tuple[str, ...] = ()  # the user's own variables, as NAME=VALUE

    @property
    def scratch_bytes(self) -> int:
        """The kernel's cap. It lies above the limits, so that the supervisor can name the cause."""
        return self.tree_bytes + ((self.limits.disk_mb + self.limits.output_mb + 1) << 20)

    @property
    def process_cap(self) -> int:
        return self.limits.processes + 8

    def variables(self, runtime: str, scratch: str) -> dict[str, str]:
        """The whole of the guest's environment, with the paths as it sees them."""
        search = [*(Path(scratch, "repo", r) for r in self.import_roots), Path(scratch, "site")]
        return {
            "PATH": f"{runtime}/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": f"{scratch}/home",
            "TMPDIR": f"{scratch}/tmp",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "PYTHONPATH": ":".join(map(str, search)),
            "PYTHONHASHSEED": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONNOUSERSITE": "1",
            **assigned(self.assignments),
        }


def assigned(assignments: Iterable[str]) -> dict[str, str]:
    """From `NAME=VALUE`, as environments and images keep their variables."""
    return {name: value for name, _, value in (text.partition("=") for text in assignments)}


def library_names(environment: Environment) -> tuple[str, ...]:
    """What another copy of the library would be called."""
    return (environment.repo_id,) if environment.test_command else environment.packages


@dataclass
class Channel:
    """The supervisor's input and output. When it closes, the supervisor ends all it started."""

    link: socket.socket
    errors: IO[bytes]
    scratch: str
    caps_processes: bool = False  # whether the guest's RLIMIT_NPROC counts only this sandbox

    def send(self, data: bytes) -> None:
        self.link.settimeout(_SEND_SECONDS)
        self.link.sendall(data)

    def receive(self, seconds: float) -> bytes:
        """What has arrived, which may be nothing. Raises EOFError once the sandbox has gone."""
        self.link.settimeout(seconds)
        try:
            data = self.link.recv(1 << 20)
        except TimeoutError:
            return b""
        if not data:
            raise EOFError
        return data

    def complaint(self) -> str:
        self.errors.seek(0)
        return self.errors.read()[-600:].decode(errors="replace").strip()


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def isolated(self) -> bool: ...

    def problem(self) -> str | None:
        """Why this back end cannot be used here and how to mend it, or None if it can."""
        ...

    def trial(self) -> str | None:
        """As `problem`, for what shows only in a slower test."""
        ...

    def start(self, plan: Plan) -> AbstractContextManager[Channel]:
        """Start the guest's supervisor. On leaving, nothing of it runs or is on disk."""
        ...


@contextmanager
def spawn(command: Sequence[str], variables: dict[str, str], scratch: str) -> Iterator[Channel]:
    """A channel to a supervisor that is a child of this process."""
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryFile() as errors:
        with theirs:
            process = subprocess.Popen(
                command,
                cwd="/",
                env=variables,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=errors,
                start_new_session=True,
            )
        try:
            yield Channel(ours, errors, scratch)
        finally:
            ours.close()
            wait_or_kill(process, 5)


def wait_or_kill(process: subprocess.Popen[bytes], seconds: float) -> None:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
