"""DuckDB, in memory, over the store's files. It holds no lock, so it never blocks a writer."""

import functools
import glob
import re
import threading
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from .errors import BadInput, Fault
from .layout import Layout, Part, is_small, parts_in

if TYPE_CHECKING:
    import polars


_HERE = Path(__file__).parent
_NAME = re.compile(r"(?:stored\.)?\w+")
_CATALOGUE = re.compile(r"(?i)\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+)\b")
_UNREADABLE = (
    *(duckdb.IOException, duckdb.InvalidInputException),
    *(duckdb.BinderException, duckdb.CatalogException),
)


def connect(
    layout: Layout, only_for: str | None = None, as_of: datetime | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection with the public views, and the raw tables in the schema `stored`.

    Making a view reads its files' footers, so for one query only those that it names are made.
    With `as_of`, the views show the store as it was at that moment.
    """
    from .store import Store  # loading Arrow takes longer than most queries

    # Bound at once, a view tells which column it lacks.
    return _connect(layout, only_for, as_of, bind=not Store(layout).is_complete())


def _connect(
    layout: Layout, only_for: str | None, as_of: datetime | None, *, bind: bool
) -> duckdb.DuckDBPyConnection:
    layout.check()
    tables, views = _needed(layout, only_for)
    connection = _new_connection()
    try:
        for table in tables:
            connection.execute(f'create view stored."{table.name}" as {_rows_in(table, as_of)}')
        for view in views:
            connection.execute(view if bind else _unbound(view))
    except duckdb.Error as error:
        raise _fault(layout, error) from error
    return connection


def connect_for(layout: Layout, query: str) -> duckdb.DuckDBPyConnection:
    """For a user's query. If it has a mistake, every view is there for DuckDB to suggest."""
    connection = _connect(layout, query, None, bind=False)
    try:
        select(connection, query)
    except BadInput:
        connection.close()
        return connect(layout)
    return connection


class Views:
    """One connection for many queries, each of which sees all that is stored when it begins.

    On a small table, opening the parts is most of a query's cost. So such a table is kept in
    memory, and read again when its parts have changed.
    """

    def __init__(self, layout: Layout, as_of: datetime | None = None) -> None:
        self._layout, self._as_of, self._lock = layout, as_of, threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._made, self._large = set[str](), set[Path]()
        self._kept: dict[Path, tuple[Part, ...]] = {}

    def fetch(self, name: str, **given: Any) -> list[dict[str, Any]]:
        query = named_query(name)
        with self._lock:
            connection = self._current(query)
            try:
                return connection.sql(query, params=given or None).to_arrow_table().to_pylist()
            except _UNREADABLE as error:
                raise _fault(self._layout, error) from error

    def session(self, only_for: str | None = None) -> duckdb.DuckDBPyConnection:
        """For queries that read what is stored by now. Unlike `connect`, it may miss later rows."""
        with self._lock:
            return self._current(only_for).cursor()

    def frame(self, query: str) -> "polars.DataFrame":
        """The result of a user's query, which has a session of its own."""
        if not _CATALOGUE.search(query):
            with self.session(query) as session:
                try:
                    relation = select(session, query)
                except BadInput:
                    pass  # it is met again below, where DuckDB has every view to suggest
                else:
                    return _frame(relation)
        with connect(self._layout, as_of=self._as_of) as connection:
            return _frame(select(connection, query))

    def _current(self, query: str | None) -> duckdb.DuckDBPyConnection:
        self._layout.check()
        tables, views = _needed(self._layout, query)
        if self._connection is None:
            self._connection = _new_connection().execute("set lock_configuration = true")
        try:
            for table in (table for table in tables if table not in self._large):
                self._follow(self._connection, table)
            for view in (view for view in views if view not in self._made):
                self._connection.execute(_unbound(view))
                self._made.add(view)
        except duckdb.Error as error:
            raise _fault(self._layout, error) from error
        return self._connection

    def _follow(self, connection: duckdb.DuckDBPyConnection, table: Path) -> None:
        # Listed before it is read, so a part that comes in between has it read once more.
        if (parts := parts_in(table)) == self._kept.get(table):
            return
        name, rows = f'stored."{table.name}"', _rows_in(table, self._as_of)
        if is_small(parts):
            connection.execute(f"create or replace table {name} as {rows}")
            self._kept[table] = parts
            return
        with connection.cursor() as session:  # which undoes it all if it is left half done
            session.execute(
                f"begin; drop table if exists {name}; create view {name} as {rows}; commit"
            )
        self._large.add(table)


def _new_connection() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False}).execute(
        "set enable_progress_bar = false; set parquet_metadata_cache = true; create schema stored"
    )


def _fault(layout: Layout, error: duckdb.Error) -> Fault:
    return Fault(
        f"The tables in {layout.tables} cannot be opened: {error}\n"
        "If a file is named above, restore it from a backup or move it out of the workspace. "
        "If a table or a column is missing, any command that writes adds it."
    )


def _rows_in(table: Path, as_of: datetime | None) -> str:
    until = f" where created_at <= timestamptz '{as_of.isoformat()}'" if as_of else ""
    pattern = sql_string(f"{glob.escape(str(table))}/*.parquet")
    return f"from read_parquet({pattern}, union_by_name = true, hive_partitioning = false){until}"


def _unbound(view: str) -> str:
    """Binding a view costs about as much as a query on it, which would bind it again anyway."""
    return view.replace(" as", " with (defer_binding) as", 1)


def _needed(layout: Layout, query: str | None) -> tuple[list[Path], list[str]]:
    """The tables' folders and the views' statements."""
    tables = {f"stored.{table.name}": table for table in sorted(layout.tables.glob("[a-z]*"))}
    views = _public_views()
    texts = dict.fromkeys(tables, "") | views
    named = texts.keys() if query is None else _named_by(query, texts)
    return [t for n, t in tables.items() if n in named], [v for n, v in views.items() if n in named]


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


def _frame(relation: duckdb.DuckDBPyRelation) -> "polars.DataFrame":
    try:
        return relation.pl()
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
