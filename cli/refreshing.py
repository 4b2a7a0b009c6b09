"""The `run` and `schedule` commands."""

from typing import Annotated

import typer

from . import summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace, workspace_option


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

    summary = run(open_workspace(root, config), only or ())
    finish(
        summary, as_json, lambda s: summaries.refresh(s, workspace_option(root)), summary.succeeded
    )
