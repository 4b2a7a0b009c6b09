"""The `sql` command."""

from typing import Annotated, Literal

import typer

from ..warehouse.layout import Layout
from .options import DEFAULT, AsJson, Root
from .terminal import say


def sql(
    query: Annotated[str | None, typer.Argument(help="Without one, lists the views.")] = None,
    format: Annotated[Literal["table", "csv", "json", "parquet"], typer.Option()] = "table",
    root: Root = DEFAULT,
    as_json: AsJson = False,
) -> None:
    """Query the workspace with DuckDB."""
    import duckdb

    from ..warehouse.query import connect_for, named_query, query_error, select
    from .tables import print_result

    text = named_query("views") if query is None else query
    with connect_for(Layout(root.expanduser().resolve()), text) as connection:
        try:
            relation = select(connection, text)
            if query is None and format == "table" and not as_json:
                say("\n".join(f"{view}: {columns}" for view, columns in relation.fetchall()))
            else:
                print_result(relation, "json" if as_json else format)
        except duckdb.Error as error:
            raise query_error(error) from error
