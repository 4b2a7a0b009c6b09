"""Runs a refresh from a plain process: finds or starts a Prefect server, and keeps it quiet."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from ..api import Workspace
from ..api.adding import configured_sources
from ..api.batches import Threads
from ..api.context import Context, log
from ..environments.installers import BuildError, without_credentials
from ..environments.sources import download, parse_source
from ..warehouse.errors import BadInput, Fault, unknown_choice
from ..warehouse.layout import Layout
from .server import Server, local_server
from .summary import STAGES, Summary


def run(workspace: Workspace, only: Sequence[str] = ()) -> Summary:
    """Run the refresh flow, or only the named stages, in their usual order."""
    for name in only:
        if name not in STAGES:
            raise BadInput(unknown_choice("stage", name, STAGES))
    stages = [name for name in STAGES if name in only or not only]
    began, layout, summary = time.monotonic(), Layout(workspace.root), Summary()
    if "build" not in stages:
        layout.check()
    log.info("Starting Prefect")
    os.environ.setdefault("DO_NOT_TRACK", "1")
    from prefect.settings import PREFECT_API_URL, temporary_settings

    context = Context(layout, workspace.settings, Threads(workspace.settings.worker_count))
    with ExitStack() as stack:
        stack.enter_context(context.store.writing())
        own_url = PREFECT_API_URL.value()
        server = None if own_url else stack.enter_context(local_server(layout))
        # Imported only now, since this takes seconds that the server can use too.
        from .refresh import refresh
        from .runner import prefect_batches

        context.run_batches = prefect_batches
        stack.enter_context(_prefect_logs_in(layout.logs / "prefect.log"))
        if server is None:
            _require_server(own_url)
        else:
            if "build" in stages:
                _download_meanwhile(context, server)
            server.wait_until_ready()
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
            stack.callback(_let_server_catch_up, server)
        summary.seconds["start"] = time.monotonic() - began
        refresh(context, stages, summary)
    summary.seconds["total"] = time.monotonic() - began
    return summary


def _download_meanwhile(context: Context, server: Server) -> None:
    """The server needs some seconds of one core. A failure here is met again in `build`."""
    known = {row["source"] for row in context.fetch("sources")}
    for source in map(parse_source, configured_sources(context)):
        if source.kind == "pypi" and source.name not in known and not server.is_ready():
            log.info("Downloading %s", source.name)
            with suppress(BuildError):
                download(source, context.layout.cache)


def _require_server(api_url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Fault(
                f"The Prefect server at {without_credentials(api_url)} does not answer ({error}). "
                "Start it, or unset PREFECT_API_URL (see `prefect config view`) to have taskmill "
                "start its own."
            )


def _let_server_catch_up(server: Server) -> None:
    """Task states reach the server as events, and it records them a moment later."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
    deadline, last = time.monotonic() + 10, None
    unfinished = {"task_runs": {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}}
    with (
        suppress(httpx.HTTPError),
        httpx.Client(base_url=server.api_url, trust_env=False) as client,
    ):
        while time.monotonic() < deadline:
            counts = [client.post("task_runs/count", json=f).json() for f in ({}, unfinished)]
            if counts == last:
                return
            last = counts
            time.sleep(0.5)


@contextmanager
def _prefect_logs_in(path: Path) -> Iterator[None]:
    """What Prefect would print goes to a file. What it sends to its server still goes there."""
    path.parent.mkdir(exist_ok=True)
    root, file = logging.getLogger(), logging.FileHandler(path, "w", encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s %(message)s"))
    before = root.handlers
    root.handlers = [file]
    try:
        yield
    finally:
        root.handlers = before
        file.close()
