"""Lists the views, their columns and the named queries."""

import re
import shutil
import textwrap
from collections.abc import Sequence

import duckdb

from ..warehouse.catalogue import OWN, descriptions
from ..warehouse.layout import Layout
from ..warehouse.mistakes import columns_of, unknown_name
from ..warehouse.named_queries import named_queries, parameters_of, question_of
from ..warehouse.user_queries import Query
from .tables import print_result
from .terminal import say

_USAGE = """
taskmill sql "select ..."                runs a query
taskmill sql NAME [PARAMETER=VALUE]...   runs a named query
taskmill sql --describe NAME             explains a view's columns, or shows a named query's SQL"""


def overview(format: str) -> None:
    views = [(view, texts[OWN]) for view, texts in sorted(descriptions().items())]
    queries = [
        (name, question_of(text), ", ".join(parameters_of(text)))
        for name, text in named_queries().items()
    ]
    if format != "table":
        rows = [("view", *view, "") for view in views] + [("query", *query) for query in queries]
        return _print_rows(("type", "name", "description", "parameters"), rows, format)
    asked = [(name, f"{text} ({takes})" if takes else text) for name, text, takes in queries]
    return say(
        f"Views, and what one row is:\n{_aligned(views)}\n\n"
        f"Named queries, and their parameters:\n{_aligned(asked)}\n{_USAGE}"
    )


def describe(layout: Layout, name: str | None, format: str) -> None:
    """Every view, without a name."""
    if name in named_queries():
        text = named_queries()[name]
        if format == "table":
            return say(text.rstrip())
        return _print_rows(("name", "sql"), [(name, text)], format)
    described = descriptions()
    if name is not None and name.lower() not in described:
        raise unknown_name(name)
    views = {
        view: [(column, kind, described[view].get(column, "")) for column, kind in columns.items()]
        for view, columns in columns_of(
            layout, [name.lower()] if name else sorted(described)
        ).items()
    }
    if format != "table":
        rows = [(view, *column) for view, columns in views.items() for column in columns]
        return _print_rows(("view", "column", "type", "description"), rows, format)
    return say("\n\n".join(_view(v, described[v][OWN], columns) for v, columns in views.items()))


def _view(name: str, meaning: str, columns: list[tuple[str, str, str]]) -> str:
    short = [
        (column, re.sub(r"\(.*\)", "", kind.replace(" WITH TIME ZONE", "TZ")), text)
        for column, kind, text in columns
    ]
    return f"{textwrap.fill(f'{name}: {meaning}', _width())}\n{_aligned(short)}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """The last column is wrapped."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for *names, text in rows:
        lead = "  " + "".join(name.ljust(widths[i] + 2) for i, name in enumerate(names))
        wrapped = textwrap.wrap(text, max(30, _width() - len(lead)), break_on_hyphens=False)
        lines.append(lead + f"\n{' ' * len(lead)}".join(wrapped))
    return "\n".join(lines)


def _width() -> int:
    """Lines are left whole in a pipe, for grep."""
    return shutil.get_terminal_size((1000, 0)).columns


def _print_rows(names: Sequence[str], rows: Sequence[Sequence[str]], format: str) -> None:
    columns = ", ".join(f'unnest($list{i}) as "{name}"' for i, name in enumerate(names))
    values = {f"list{i}": list(column) for i, column in enumerate(zip(*rows, strict=True))}
    with duckdb.connect() as connection:
        print_result(Query(connection, f"select {columns}", values), format)
