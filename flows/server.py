"""A Prefect server for a user who has none: one that lives as long as the command."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx

from ..environments.installers import without_credentials
from ..environments.sandboxes.base import wait_or_kill
from ..warehouse.errors import BadInput, Fault
from ..warehouse.layout import Layout, locked

_START_SECONDS = 180
_PR_SET_PDEATHSIG = 1
_USUAL_PORT = 4200
_APP = "prefect.server.api.server:create_app"
# Its start makes millions of objects that stay, and Python would search them again and again.
_LAUNCH = (
    "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze); "
    "import uvicorn; uvicorn.main()"
)
# Background services for schedules and automations, which a single run has no use for.
_IDLE_SERVICES = (
    "SCHEDULER",
    "LATE_RUNS",
    "FOREMAN",
    "CANCELLATION_CLEANUP",
    "PAUSE_EXPIRATIONS",
    "TRIGGERS",
    "REPOSSESSOR",
    "CLEANUP_RECONCILER",
)


@dataclass(frozen=True)
class Server:
    api_url: str
    process: subprocess.Popen[bytes]
    log: str

    def is_ready(self) -> bool:
        try:
            # Plain HTTP on loopback, so there are no certificates worth loading.
            return httpx.get(f"{self.api_url}/health", trust_env=False, verify=False).is_success
        except httpx.HTTPError:
            return False

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if self.is_ready():
                return
            time.sleep(0.2)
        raise Fault(
            f"The Prefect server did not start. Its output is in {self.log}. "
            "To use a server of your own, set PREFECT_API_URL."
        )


@contextmanager
def local_server(
    layout: Layout, *, lasting: bool = False, port: int | None = 0
) -> Iterator[Server]:
    """Yields at once, so that work can go on while it starts. Its runs stay in the workspace.

    A lasting one has schedules and the UI. With no port, it takes Prefect's usual one if it can.
    """
    origin = f"http://127.0.0.1:{(port := _free_port(port))}"
    api_url = f"{origin}/api"
    log = layout.logs / f"{'schedule' if lasting else 'prefect'}-server.log"
    idle = () if lasting else _IDLE_SERVICES
    variables = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")},
        **{f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in idle},
        "PREFECT_HOME": str(layout.prefect),
        "PREFECT_API_URL": api_url,
        "PREFECT_SERVER_UI_ENABLED": str(lasting),
        "PREFECT_SERVER_UI_API_URL": "/api",  # so that it works through a forwarded port
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(layout.cache / "prefect-ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default any web page may call it, and so have a deployment run what it likes.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }
    layout.prefect.mkdir(exist_ok=True)
    layout.logs.mkdir(exist_ok=True)
    command = [sys.executable, "-P", "-c", _LAUNCH, "--factory", _APP]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    prctl = ctypes.CDLL(None).prctl
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=layout.prefect,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Out of Ctrl-C's reach, so that the run's last states are recorded; but gone if we are.
            start_new_session=True,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    try:
        yield Server(api_url, process, str(log))
    finally:
        process.terminate()
        wait_or_kill(process, 10)


def _free_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", _USUAL_PORT if wanted is None else wanted))
        except OSError as error:
            if wanted is None:
                return _free_port(0)
            raise BadInput(
                f"Port {wanted} cannot be used ({error.strerror}). Name another."
            ) from None
        return probe.getsockname()[1]


@contextmanager
def sole_schedule(layout: Layout) -> Iterator[Callable[[Server], object]]:
    """Yields a function that makes its server known to `schedules_server`."""
    path = layout.schedule_lock
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, wait=False))
        except BlockingIOError:
            raise BadInput(
                f"`taskmill schedule` is already running for {layout.root}. Stop that one first."
            ) from None
        path.write_text("")
        yield lambda server: path.write_text(server.api_url)


def schedules_server(layout: Layout) -> str | None:
    """The address of the server that a running `taskmill schedule` has started."""
    path = layout.schedule_lock
    if not path.exists():
        return None
    try:
        with locked(path, wait=False):
            return None
    except BlockingIOError:
        return path.read_text() or None


def require_server(api_url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Fault(
                f"The Prefect server at {without_credentials(api_url)} does not answer ({error}). "
                "Start it, or unset PREFECT_API_URL (see `prefect config view`) to have taskmill "
                "start its own."
            )
