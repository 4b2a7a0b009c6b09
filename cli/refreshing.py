"""The `run` and `schedule` commands."""

import os
import sys
from typing import Annotated, Any

import typer

from . import refresh_summaries
from .options import (
    DEFAULT,
    AsJson,
    Config,
    Root,
    finish,
    open_workspace,
    show_result,
    workspace_option,
)
from .signals import leave_ctrl_c_to_asyncio
from .terminal import harmless


def run(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STAGE", help="build, grow, overlay, rollout, harden, validate or export."
        ),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Run the refresh flow, from sources to an export."""
    from ..flows.launch import run

    summary, option = run(open_workspace(root, config), only or ()), workspace_option(root)
    finish(summary, as_json, lambda s: refresh_summaries.refresh(s, option), summary.succeeded)


def schedule(
    cron: Annotated[
        str | None, typer.Option(metavar="EXPR", help='"0 2 * * *" is 02:00 every day.')
    ] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 30m, 6h or 1d.")
    ] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Berlin.")] = "UTC",
    now: Annotated[bool, typer.Option("--now", help="Also start a refresh at once.")] = False,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Of the deployments.")
    ] = None,
    work_pool: Annotated[
        str | None, typer.Option(metavar="POOL", help="Deploy to this work pool, and exit.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Of the local server. [default: 4200]"),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Keep refreshing the workspace, until stopped."""
    os.environ.setdefault("DO_NOT_TRACK", "1")
    from ..api.settings_file import find_settings
    from ..flows.schedule import Scheduled, Wishes, schedule

    def on_ready(result: Scheduled) -> None:
        show_result(result, as_json, refresh_summaries.scheduled)
        sys.stdout.flush()

    def on_run(row: dict[str, Any]) -> None:
        print(harmless(refresh_summaries.ended_run(row)), file=sys.stderr)

    workspace = open_workspace(root, config)
    file = config or find_settings(workspace.root)
    wishes = Wishes(cron, interval, timezone, name, work_pool, port, now)
    leave_ctrl_c_to_asyncio()
    schedule(workspace, file and file.expanduser().absolute(), wishes, on_ready, on_run)
