"""What all commands share: their common options, and how they open a workspace and end."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ..warehouse.layout import SETTINGS_FILE
from . import failures
from .terminal import say, say_json, show_progress

if TYPE_CHECKING:
    from ..api import Workspace

DEFAULT = Path("workspace")
Root = Annotated[
    Path,
    typer.Option(
        "-w", "--workspace", envvar="TASKMILL_WORKSPACE", metavar="DIR", help="The workspace."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Config = Annotated[
    Path | None,
    typer.Option("-c", "--config", metavar="FILE", help=f"Settings, in place of {SETTINGS_FILE}."),
]
OverlayId = Annotated[
    str | None, typer.Option("--overlay", metavar="ID", help="An overlay of the task.")
]


def open_workspace(root: Path, config: Path | None) -> "Workspace":
    from ..api import Workspace

    failures.workspace = root.expanduser().absolute()
    show_progress()
    return Workspace(root, config)


def show_result(result: Any, as_json: bool, describe: Callable[[Any], str]) -> None:
    if as_json:
        say_json(result)
    else:
        say(describe(result))


def finish(
    result: Any,
    as_json: bool,
    describe: Callable[[Any], str],
    good: bool = True,
    has_faults: bool = False,
) -> NoReturn:
    show_result(result, as_json, describe)
    raise typer.Exit(3 if has_faults else 0 if good else 1)


def workspace_option(root: Path) -> str:
    """The -w that a suggested command needs."""
    return "" if root == DEFAULT else f" -w {shlex.quote(str(root))}"
