"""DuckDB, in memory, over the store's files. It holds no lock, so it never blocks a writer."""

import functools
import glob
import re
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb

from .errors import BadInput, Fault
from .layout import Layout

_HERE = Path(__file__).parent
_NAME = re.compile(r"(?:stored\.)?\w+")
_CATALOGUE = re.compile(r"(?i)\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+)\b")


def connect(
    layout: Layout, only_for: str | None = None, as_of: datetime | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection with the public views, and the raw tables in the schema `stored`.

    Making a view reads its files' footers, so for one query only those that it names are made.
    With `as_of`, the views show the store as it was at that moment.
    """
    return Views(layout, as_of).opened(only_for)


def connect_for(layout: Layout, query: str) -> duckdb.DuckDBPyConnection:
    """For a user's query. If it has a mistake, every view is there for DuckDB to suggest."""
    connection = connect(layout, only_for=query)
    try:
        select(connection, query)
    except BadInput:
        connection.close()
        return connect(layout)
    return connection


class Views:
    """One connection for many queries. A view finds new parts by itself, so each is made once."""

    def __init__(self, layout: Layout, as_of: datetime | None = None) -> None:
        self._layout, self._made, self._lock = layout, set[str](), threading.Lock()
        self._as_of = as_of
        self._connection: duckdb.DuckDBPyConnection | None = None

    def fetch(self, name: str, **given: Any) -> list[dict[str, Any]]:
        with self._lock:
            try:
                return fetch(self.opened(named_query(name)), name, **given)
            except (duckdb.IOException, duckdb.InvalidInputException) as error:
                raise self._fault(error) from error

    def opened(self, only_for: str | None) -> duckdb.DuckDBPyConnection:
        self._layout.check()
        views = _table_views(self._layout, self._as_of) | _public_views()
        needed = (views.keys() if only_for is None else _named_by(only_for, views)) - self._made
        if self._connection is None:
            self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            self._connection.execute("set enable_progress_bar = false; create schema stored")
        try:
            for name in (name for name in views if name in needed):
                self._connection.execute(views[name])
                self._made.add(name)
        except duckdb.Error as error:
            raise self._fault(error) from error
        return self._connection

    def _fault(self, error: duckdb.Error) -> Fault:
        return Fault(
            f"The tables in {self._layout.tables} cannot be opened: {error}\n"
            "If a file is named above, restore it from a backup or move it out of the workspace. "
            "If a table or a column is missing, any command that writes adds it."
        )


def _table_views(layout: Layout, as_of: datetime | None) -> dict[str, str]:
    views = {}
    until = f" where created_at <= timestamptz '{as_of.isoformat()}'" if as_of else ""
    for table in sorted(layout.tables.glob("[a-z]*")):
        pattern = sql_string(f"{glob.escape(str(table))}/*.parquet")
        views[f"stored.{table.name}"] = (
            f'create view stored."{table.name}" as '
            f"from read_parquet({pattern}, union_by_name = true, hive_partitioning = false){until}"
        )
    return views


@functools.cache
def _public_views() -> dict[str, str]:
    """Each after those that it uses."""
    text = "".join(path.read_text() for path in sorted((_HERE / "views").glob("*.sql")))
    statements = re.finditer(r"(?ms)^create view (\S+) .*?;$", re.sub(r"(?m)^ *--.*", "", text))
    return {found[1]: found[0] for found in statements}


def _named_by(query: str, views: dict[str, str]) -> set[str]:
    """Also through other views. All of them, if it asks about the catalogue or names none."""
    found, pending = set[str](), [re.sub(r'"|\s*(\.)\s*', r"\1", query)]
    for text in pending:
        new = set(_NAME.findall(text.lower())) & views.keys() - found
        found |= new
        pending += [views[name] for name in new]
    return set(views) if _CATALOGUE.search(query) or not found else found


def select(connection: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation:
    """A user's query. Only one statement that reads is accepted."""
    try:
        statements = connection.extract_statements(query)
        if len(statements) != 1:
            raise BadInput(f"Expected one SQL statement and found {len(statements)}.")
        if statements[0].type != duckdb.StatementType.SELECT:
            raise BadInput(
                "Only queries that read are run (select, from, describe, summarize, show). "
                "To save a result, use --format and redirect the output."
            )
        return connection.sql(statements[0].query)
    except duckdb.Error as error:
        raise query_error(error) from error


def query_error(error: duckdb.Error) -> BadInput:
    return BadInput(f"{error}\nRun `taskmill sql` with no query to list the views and columns.")


def named_query(name: str) -> str:
    return (_HERE / "queries" / f"{name}.sql").read_text()


def fetch(connection: duckdb.DuckDBPyConnection, name: str, **given: Any) -> list[dict[str, Any]]:
    """The rows of one of the queries in `queries/`."""
    return stream(connection, name, **given).read_all().to_pylist()


def stream(connection: duckdb.DuckDBPyConnection, name: str, **given: Any) -> Any:
    """The same, as an Arrow reader of record batches."""
    return connection.sql(named_query(name), params=given or None).to_arrow_reader(10_000)


def sql_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
