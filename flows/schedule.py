"""The `schedule` operation: serves a workspace's deployments, or hands them to a work pool."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import httpx
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, temporary_settings

from ..api import Workspace
from ..api.batches import Threads
from ..api.context import Context, log
from ..api.webhook import remember_webhook
from ..environments.installers import without_credentials
from ..warehouse.errors import BadInput, Fault, TaskmillError, unknown_choice
from ..warehouse.layout import SETTINGS_FILE, Layout
from .cluster import require_ray
from .deployments import deployment_name, deployments
from .logs import prefect_logs_in
from .refresh import NAME
from .server import local_server, require_server, sole_schedule
from .timetable import next_time, read_schedule

_WATCH_SECONDS = 2


@dataclass(frozen=True)
class Wishes:
    cron: str | None = None
    interval: str | None = None
    timezone: str = "UTC"
    name: str | None = None
    work_pool: str | None = None
    port: int | None = None
    now: bool = False


@dataclass(frozen=True)
class Scheduled:
    api_url: str
    ui_url: str
    own_server: bool
    work_pool: str | None
    deployments: list[str]  # the refresh first
    timezone: str
    next_run: datetime


def schedule(
    workspace: Workspace,
    config: Path | None,
    wishes: Wishes,
    on_ready: Callable[[Scheduled], None],
    on_run: Callable[[dict[str, Any]], None],
) -> None:
    """Returns when stopped, or at once for a work pool. `on_run` gets each run that has ended."""
    read_schedule(wishes.cron, wishes.interval, wishes.timezone)  # before the slow part
    name, url = deployment_name(workspace.root, wishes.name), PREFECT_API_URL.value()
    _check_server_options(wishes, url)
    if not wishes.work_pool:  # whose workers have a Python of their own
        require_ray(workspace.settings)
    layout = Layout(workspace.root)
    context = Context(layout, workspace.settings, Threads(1))
    context.store.create()
    context.store.complete_tables()
    with ExitStack() as stack:
        announce = None if wishes.work_pool else stack.enter_context(sole_schedule(layout))
        stack.enter_context(prefect_logs_in(layout.logs / "schedule.log"))
        if url:
            require_server(url)
        else:
            log.info("Starting Prefect")
            server = stack.enter_context(local_server(layout, lasting=True, port=wishes.port))
            server.wait_until_ready()
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
            assert announce
            announce(server)
        when = read_schedule(wishes.cron, wishes.interval, wishes.timezone)
        # The workspace's own file is looked for by each run, so it may come and go.
        config = None if config == layout.root / SETTINGS_FILE else config
        wanted = deployments(name, layout.root, config, when, wishes.work_pool)
        runner = None if wishes.work_pool else Runner(name=f"taskmill-{name}")
        with _answering():
            _check_pool(wishes.work_pool)
            ids: list[Any] = [runner.add_deployment(d) if runner else d.apply() for d in wanted]
            if wishes.now:
                _start_run(ids[0])
        on_ready(
            Scheduled(
                api_url=without_credentials(PREFECT_API_URL.value()),
                ui_url=without_credentials(PREFECT_UI_URL.value()),
                own_server=not url,
                work_pool=wishes.work_pool,
                deployments=[f"{NAME}/{deployment.name}" for deployment in wanted],
                timezone=str(when.timezone),
                next_run=next_time(when).astimezone(ZoneInfo(str(when.timezone))),
            )
        )
        if runner:
            remember_webhook(workspace.settings.refresh)
            # The runs' output is in the UI and in `runs`, where it cannot act on a terminal.
            os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
            with _watching(context, on_run), _answering():
                asyncio.run(runner.start())


def _check_server_options(wishes: Wishes, url: str | None) -> None:
    if wishes.work_pool and not url:
        raise BadInput(
            "A work pool belongs to a Prefect server, and none is configured. "
            "Set PREFECT_API_URL, or leave out --work-pool."
        )
    if wishes.port is not None and url:
        raise BadInput(
            f"--port is for taskmill's own server, and {without_credentials(url)} is configured. "
            "Leave it out, or unset PREFECT_API_URL (see `prefect config view`)."
        )


def _check_pool(name: str | None) -> None:
    if name is not None:
        with get_client(sync_client=True) as client:
            try:
                client.read_work_pool(name)
            except ObjectNotFound:
                names = [pool.name for pool in client.read_work_pools()]
                cause = unknown_choice("work pool", name, names) if names else "There is no pool."
                raise BadInput(
                    f"{cause} Make one with `prefect work-pool create NAME --type process`."
                ) from None


def _start_run(deployment_id: UUID) -> None:
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(deployment_id)


@contextmanager
def _answering() -> Iterator[None]:
    """The runner bears with a server that is down for a while, and then raises."""
    try:
        yield
    except* (httpx.HTTPError, RuntimeError) as group:
        raise Fault(
            f"Prefect at {without_credentials(PREFECT_API_URL.value())} stopped answering or "
            f"refused: {without_credentials(str(group.exceptions[0]))} No refresh runs until "
            "`taskmill schedule` is started again."
        ) from group


@contextmanager
def _watching(context: Context, on_run: Callable[[dict[str, Any]], None]) -> Iterator[None]:
    stop = threading.Event()

    def watch(after: int) -> None:
        is_last = False
        while not is_last:
            is_last = stop.wait(_WATCH_SECONDS)
            with suppress(TaskmillError):  # the next run meets it too, and tells of it
                for row in context.fetch("ended_runs", after=after):
                    after = row.pop("ended")
                    on_run(row)

    thread = threading.Thread(target=watch, args=[time.time_ns() // 1000], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
