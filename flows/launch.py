"""Runs a refresh from a plain process: finds or starts a Prefect server, and keeps it quiet."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import httpx

from ..api import Workspace
from ..api.adding import configured_sources
from ..api.batches import Threads
from ..api.context import Context, log
from ..api.purged import Refusals
from ..api.runs import busy, sole_refresh
from ..environments.installers import BuildError
from ..environments.sources import download, parse_source
from ..warehouse.layout import Layout
from .cluster import require_ray
from .logs import prefect_logs_in
from .server import Server, local_server, require_server, schedules_server
from .summary import Summary, chosen_stages


def run(workspace: Workspace, only: Sequence[str] = ()) -> Summary:
    """Run the refresh flow, or only the named stages, in their usual order."""
    stages = chosen_stages(only)
    require_ray(workspace.settings)
    began, layout, summary = time.monotonic(), Layout(workspace.root), Summary()
    if "build" not in stages:
        layout.check()
    context = Context(layout, workspace.settings, Threads(workspace.settings.worker_count))
    with ExitStack() as stack:
        if not stack.enter_context(sole_refresh(context)):
            raise busy(context)
        stack.enter_context(context.store.writing())
        log.info("Starting Prefect")
        os.environ.setdefault("DO_NOT_TRACK", "1")
        from prefect.settings import PREFECT_API_URL, temporary_settings

        url = PREFECT_API_URL.value() or schedules_server(layout)
        server = None if url else stack.enter_context(local_server(layout))
        # Imported only now, since this takes seconds that the server can use too.
        from .refresh import run_here
        from .runner import prefect_batches

        context.run_batches = prefect_batches
        stack.enter_context(prefect_logs_in(layout.logs / "prefect.log"))
        stack.enter_context(
            temporary_settings({PREFECT_API_URL: server.api_url if server else url})
        )
        if server is None:
            require_server(url or "")
        else:
            if "build" in stages:
                _download_meanwhile(context, server)
            server.wait_until_ready()
            stack.callback(_let_server_catch_up, server)
        summary.seconds["start"] = time.monotonic() - began
        run_here(context, stages, summary, has_ui=server is None)
    summary.seconds["total"] = time.monotonic() - began
    return summary


def _download_meanwhile(context: Context, server: Server) -> None:
    """The server needs some seconds of one core. A failure here is met again in `build`."""
    known = {row["source"] for row in context.fetch("sources")}
    refusals = Refusals.of(context)
    packages = (name for name in configured_sources(context) if name.startswith("pypi:"))
    for source in (parse_source(name) for name in packages if not refusals.of_source(name)):
        if source.name not in known and not server.is_ready():
            log.info("Downloading %s", source.name)
            with suppress(BuildError):
                download(source, context.layout.cache)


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
