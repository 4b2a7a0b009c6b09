"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from . import summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace


def report(
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE")] = None,
    max_mb: Annotated[
        float | None,
        typer.Option(
            metavar="MB",
            help="The largest size of the file, 15 unless given. The least notable details go.",
        ),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write the HTML quality report."""
    path = open_workspace(root, config).report(output, max_mb=max_mb)
    finish({"report": path}, as_json, lambda _: summaries.near(path))
