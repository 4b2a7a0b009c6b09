"""A Prefect server for a user who has none: one that lives as long as the run."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from ..environments.sandboxes.base import wait_or_kill
from ..warehouse.errors import Fault
from ..warehouse.layout import Layout

_START_SECONDS = 180
_PR_SET_PDEATHSIG = 1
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
def local_server(layout: Layout) -> Iterator[Server]:
    """Yields at once, so that work can go on while it starts. Its runs stay in the workspace."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    api_url, log = f"http://127.0.0.1:{port}/api", layout.logs / "prefect-server.log"
    variables = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")},
        **{f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in _IDLE_SERVICES},
        "PREFECT_HOME": str(layout.prefect),
        "PREFECT_API_URL": api_url,
        "PREFECT_SERVER_UI_ENABLED": "false",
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
