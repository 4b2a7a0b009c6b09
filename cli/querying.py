"""The `sql` command."""

import os
import select
import stat
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..warehouse.catalogue import descriptions
from ..warehouse.errors import BadInput
from ..warehouse.layout import Layout
from ..warehouse.named_queries import named_queries
from ..warehouse.text_files import read_text
from .options import DEFAULT, AsJson, Root
from .terminal import complain

_SECONDS_FOR_A_PIPE = 1


def sql(
    query: Annotated[
        str | None,
        typer.Argument(
            help="SQL, a file of it, - for stdin, a named query or a view. "
            "Without one, lists the views and named queries."
        ),
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE", help="Values for its $NAMEs.")
    ] = None,
    describe: Annotated[
        bool,
        typer.Option(
            "--describe",
            "-d",
            help="Explain the columns of the view, or of all views, or show the named query's SQL.",
        ),
    ] = False,
    format: Annotated[Literal["table", "csv", "json", "parquet"], typer.Option()] = "table",
    root: Root = DEFAULT,
    as_json: AsJson = False,
) -> None:
    """Query the workspace with DuckDB. It only reads."""
    from ..warehouse.query import connect_now
    from ..warehouse.user_queries import asking
    from . import listings
    from .tables import print_result

    layout, format = Layout(root.expanduser().resolve()), "json" if as_json else format
    try:
        if describe and parameters:
            raise BadInput("--describe takes one view or named query, and no parameters.")
        if describe:
            listings.describe(layout, query, format)
        elif (text := _piped() if query is None else _text_of(query)) is None:
            listings.overview(format)
        else:
            given = _parameters(parameters or [])
            with asking(layout, partial(connect_now, layout), text, given) as asked:
                print_result(asked, format)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all that it wants. Python would try to flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _text_of(argument: str) -> str:
    if argument in named_queries() or argument in descriptions():
        return argument
    path = os.path.expanduser(argument)
    is_named_like_a_file = argument.lower().endswith(".sql") and len(argument.split()) == 1
    if argument == "-" or is_named_like_a_file or os.path.exists(path):
        return read_text(Path(path), "the query file ")
    return argument


def _piped() -> str | None:
    """What starts a command may leave it a pipe that is never written to, so the wait is short."""
    mode = os.fstat(0).st_mode if sys.stdin else 0
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return None
    if not select.select([0], [], [], _SECONDS_FOR_A_PIPE)[0]:
        complain("No query came on the standard input. `taskmill sql -` waits for one.")
        return None
    return read_text(Path("-")).strip() or None


def _parameters(arguments: list[str]) -> dict[str, str]:
    given = {}
    for argument in arguments:
        name, has_value, value = argument.removeprefix("$").partition("=")
        if not (has_value and name.isalnum() | name.isidentifier()):
            raise BadInput(
                f"Expected a parameter as NAME=VALUE and found {argument!r}. "
                "If it is part of the query, put the whole query in quotes."
            )
        if name in given:
            raise BadInput(f"The parameter {name} is given twice.")
        given[name] = value
    return given
