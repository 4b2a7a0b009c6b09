"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from . import summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace


def export(
    format: Annotated[str, typer.Argument(help="parquet.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="A new or empty folder.")
    ] = None,
    keep_failed_groups: Annotated[
        bool, typer.Option("--keep-failed-groups", help="Also groups with no success.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write tasks and scored rollouts for a trainer."""
    result = open_workspace(root, config).export(
        format, output, keep_failed_groups=keep_failed_groups
    )
    finish(result, as_json, summaries.export)
