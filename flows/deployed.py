"""The flow that deployments run. It is given only paths, and reads the settings afresh."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run

from ..api.context import Context, log
from ..api.runs import busy, sole_refresh
from ..api.settings import Settings
from ..api.settings_file import read_settings
from ..api.webhook import last_known_webhook
from ..warehouse.errors import BadInput, Busy
from ..warehouse.layout import SETTINGS_FILE, Layout
from .journal import Journal, run_name
from .logs import logs_to_prefect
from .refresh import NAME, run_stages
from .runner import prefect_batches
from .summary import Summary, chosen_stages

_POLL_SECONDS = 2


def _close_crashed_run(_flow: Any, run: FlowRun, _state: State) -> None:
    """Whatever started the run's process calls this, so it works after SIGKILL too."""
    context, _ = _open(run.parameters["workspace"], run.parameters.get("config"))
    if context.layout.exists():
        with sole_refresh(context):
            pass


def _name() -> str:
    """Not by the clock, since a run's process starts some seconds before it is due."""
    stages = flow_run.get_parameters().get("stages") or ()
    return run_name(stages, flow_run.get_scheduled_start_time())


@flow(
    name=NAME,
    flow_run_name=_name,
    persist_result=False,
    on_crashed=[_close_crashed_run],  # pyright: ignore[reportArgumentType]
)
def refresh(workspace: str, config: str | None = None, stages: list[str] | None = None) -> State:
    """Bring a taskmill workspace up to date, from its sources to an export.

    Args:
        workspace: The workspace's folder.
        config: A settings file, in place of the workspace's taskmill.toml.
        stages: Only these of build, grow, overlay, rollout, harden, validate and export.
    """
    context, problem = _open(workspace, config)
    journal = Journal(context, Summary(), chosen_stages(stages or ()))
    with logs_to_prefect(), ExitStack() as locks, journal.recording_failure():
        if problem:
            raise problem
        if not _take_turn(context, locks, gives_way=journal.started_by == "schedule"):
            return journal.skip()
        run_stages(context, journal)
        return journal.end()


def _open(workspace: str, config: str | None) -> tuple[Context, BadInput | None]:
    """With broken settings it still gives a context, so that the failure can be told."""
    layout, problem = Layout(Path(workspace).expanduser().resolve()), None
    path = Path(config) if config else layout.root / SETTINGS_FILE
    try:
        layout.check()  # or a disk that is not mounted would get a new, empty workspace
        settings = read_settings(path) if config or path.exists() else Settings()
    except BadInput as error:
        settings, problem = Settings(refresh=last_known_webhook()), error
    return Context(layout, settings, prefect_batches), problem


def _take_turn(context: Context, locks: ExitStack, gives_way: bool) -> bool:
    """False if it gives way to another refresh. Any other writer is waited for."""
    minutes, is_told = context.settings.refresh.wait_minutes, False
    deadline = time.monotonic() + 60 * minutes
    while True:
        with ExitStack() as trial:
            try:
                if trial.enter_context(sole_refresh(context)):
                    trial.enter_context(context.store.writing())
                    locks.enter_context(trial.pop_all())
                    return True
            except Busy:
                if time.monotonic() >= deadline:
                    raise
            else:
                if gives_way:
                    return False
                if time.monotonic() >= deadline:
                    raise busy(context)
        if not is_told:
            log.warning("Waiting up to %g minutes for another command to finish.", minutes)
            is_told = True
        time.sleep(_POLL_SECONDS)
