"""DuckDB, in memory, over the store's files. It never blocks a writer."""

import glob
import os
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb

from .definitions import needed, public_views
from .disks import says_full
from .errors import Fault
from .generations import Hold
from .layout import Layout
from .materialised import fresh
from .parts import Part, at_one_instant, is_small

_HERE = Path(__file__).parent
# For users' queries: an extension may bring functions that write, and our variables are no tables.
_GUARDS = "set autoload_known_extensions = false; set python_enable_replacements = false"
_MEGABYTES = (512, 1024, 2048, 4096)
_UNREADABLE = (
    *(duckdb.IOException, duckdb.InvalidInputException),
    *(duckdb.BinderException, duckdb.CatalogException),
)


def connect(
    layout: Layout,
    only_for: str | None = None,
    as_of: datetime | None = None,
    sooner: Mapping[str, datetime] | None = None,
) -> duckdb.DuckDBPyConnection:
    """A connection with the public views, and the raw tables in the schema `stored`.

    Making a view reads its files' footers, so for one query only those that it names are made.
    With `as_of`, the views show the store as it was at that moment. `sooner` gives some tables
    an earlier one.
    """
    from .store import Store  # loading Arrow takes longer than most queries

    layout.check()
    hold = _HoldInView(layout)
    tables, views = _needed(hold.tables, only_for)
    # Bound at once, a view tells which column it lacks.
    if Store(layout).is_complete():
        views = list(map(_unbound, views))
    connection = new_connection().execute("use stored")
    connection.from_arrow(hold).create_view("generation")
    stored = [
        _stored(table, _files(table), (sooner or {}).get(table.name, as_of)) for table in tables
    ]
    return _run(layout, connection, ["use main", *stored, *views])


def connect_now(layout: Layout, only_for: str | None = None) -> duckdb.DuckDBPyConnection:
    """As `connect`, but it shows the store at this instant, and does not load Arrow."""
    layout.check()
    hold = Hold(layout)
    tables, views = _needed(hold.tables, only_for)
    connection = connect_to(layout, at_one_instant(tables), views)
    weakref.finalize(connection, hold.release)
    return connection


def connect_for_named(layout: Layout, query: str) -> duckdb.DuckDBPyConnection:
    """As `connect_now`, for a named query on many rows. What it must still join may spill."""
    layout.check()
    hold = Hold(layout)
    listed = at_one_instant(needed(hold.tables, query)[0])
    connection = connect_materialised(layout, hold.tables, listed, query)
    weakref.finalize(connection, hold.release)
    if os.access(_scratch(), os.W_OK):
        connection.execute(named_query("memory_limit"))
    return connection


def connect_materialised(
    layout: Layout, folder: Path, listed: Mapping[Path, tuple[Part, ...]], only_for: str
) -> duckdb.DuckDBPyConnection:
    """As `connect_to`, but a view that has a file for just these parts is read from that."""
    files = fresh(folder, needed(folder, only_for)[1], listed)
    tables, views = needed(folder, only_for, dict.fromkeys(files, ""))
    texts = public_views() | {
        view: f"create view {view} as {rows_in(sql_string(glob.escape(str(file))))}"
        for view, file in files.items()
    }
    return connect_to(
        layout, {t: listed[t] for t in tables if t in listed}, map(texts.__getitem__, views)
    )


def connect_to(
    layout: Layout, listed: Mapping[Path, tuple[Part, ...]], views: Iterable[str]
) -> duckdb.DuckDBPyConnection:
    """Over these parts of these tables, which the caller holds."""
    stored = [_stored(table, _files(table, parts), None) for table, parts in listed.items()]
    return _run(layout, new_connection(), [_GUARDS, *stored, *map(_unbound, views)])


class _HoldInView(Hold):
    """DuckDB keeps what a view reads, so this lasts as long as the connection or a cursor."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        return pa.table({"folder": [str(self.tables)]}).__arrow_c_stream__(requested_schema)


class Views:
    """One connection for many queries, each of which sees all that is stored when it begins.

    On a small table, opening the parts is most of a query's cost. So such a table is kept in
    memory, and read again when its parts have changed.
    """

    def __init__(self, layout: Layout, as_of: datetime | None = None) -> None:
        self._layout, self._as_of, self._lock = layout, as_of, threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._tables: Path | None = None
        self._made, self._kept = set[str](), dict[Path, tuple[Part, ...]]()
        self._sessions = weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, list[Path]]()

    def fetch(self, name: str, **given: Any) -> list[dict[str, Any]]:
        query = named_query(name)
        self._layout.check()
        with self._lock, Hold(self._layout) as folder:
            connection, _ = self._current(folder, query)
            try:
                return connection.sql(query, params=given or None).to_arrow_table().to_pylist()
            except _UNREADABLE as error:
                raise unreadable(self._layout, error) from error

    def each(self, name: str, **given: Any) -> Iterator[dict[str, Any]]:
        """As `fetch`, for more rows than should be in memory at once."""
        with self.session(query := named_query(name)) as session:
            try:
                for batch in session.sql(query, params=given or None).to_arrow_reader(1000):
                    yield from batch.to_pylist()
            except _UNREADABLE as error:
                raise unreadable(self._layout, error) from error

    def session(self, only_for: str | None = None) -> duckdb.DuckDBPyConnection:
        """For queries that read what is stored by now. Unlike `connect`, it may miss later rows."""
        self._layout.check()
        with self._lock:
            hold = Hold(self._layout)
            connection, tables = self._current(hold.tables, only_for)
            session = connection.cursor()
            self._sessions[session] = tables
        weakref.finalize(session, hold.release)
        return session

    def _current(
        self, folder: Path, query: str | None
    ) -> tuple[duckdb.DuckDBPyConnection, list[Path]]:
        """The connection, brought up to date, and the tables that the query reads."""
        if self._connection is None or folder != self._tables:  # open sessions keep the old one
            self._connection = new_connection().execute(f"{_GUARDS}; set lock_configuration = true")
            self._tables, self._made, self._kept = folder, set(), {}
            self._sessions.clear()
        tables, views = _needed(folder, query)
        # An open session's tables move on together, or it would see a part of an append.
        listed = at_one_instant(sorted(set(tables).union(*self._sessions.values())))
        changed = {t: parts for t, parts in listed.items() if parts != self._kept.get(t)}
        statements = [self._following(table, parts) for table, parts in changed.items()]
        statements += [_unbound(view) for view in views if view not in self._made]
        if statements:
            with self._connection.cursor() as session:  # which undoes what is left half done
                _run(self._layout, session, ["begin", *statements, "commit"])
        self._kept |= changed
        self._made.update(views)
        return self._connection, tables

    def _following(self, table: Path, parts: tuple[Part, ...]) -> str:
        made = _stored(table, _files(table, parts), self._as_of, _kind(parts))
        if (before := self._kept.get(table)) is None:
            return made
        return f'drop {_kind(before)} stored."{table.name}"; {made}'


def _kind(parts: tuple[Part, ...]) -> str:
    return "table" if is_small(parts) else "view"


def _run(
    layout: Layout, connection: duckdb.DuckDBPyConnection, statements: list[str]
) -> duckdb.DuckDBPyConnection:
    try:
        for statement in statements:
            connection.execute(statement)
    except duckdb.Error as error:
        connection.close()
        raise unreadable(layout, error) from error
    return connection


def new_connection() -> duckdb.DuckDBPyConnection:
    # DuckDB makes and removes this folder itself. Its default is in the user's working folder.
    # `tempfile` would refuse a machine on which nothing can be written, though few queries spill.
    spill = f"{_scratch()}/duckdb-{uuid.uuid4().hex}"
    config = {"autoinstall_known_extensions": False, "temp_directory": spill}
    return duckdb.connect(config=config).execute(
        "set enable_progress_bar = false; set parquet_metadata_cache = true; create schema stored"
    )


def _scratch() -> str:
    return os.environ.get("TMPDIR") or "/tmp"


def frugally(connection: duckdb.DuckDBPyConnection, statement: str, least_mb: int = 0) -> None:
    """Runs it in little memory, and DuckDB spills the rest to disk."""
    with_least_memory(
        lambda limit: connection.execute(f"{limit}; {statement}; reset memory_limit"), least_mb
    )


def with_least_memory(work: Callable[[str], object], least_mb: int = 0) -> None:
    """`work` gets the SQL that limits memory. What cannot spill is tried again with more."""
    for megabytes in (each for each in _MEGABYTES if each >= least_mb):
        try:
            work(f"set memory_limit = '{megabytes}MB'")
            return
        except duckdb.Error as error:  # at a checkpoint it has another class
            if "memory_limit" not in str(error):
                raise
    work("reset memory_limit")


def unreadable(layout: Layout, error: duckdb.Error) -> Fault:
    from .damage import find_damage

    if says_full(str(error)):
        return Fault(str(error))
    return find_damage(layout) or Fault(
        f"The tables in {layout.tables} cannot be opened: {error}\n"
        "If a table or a column is missing, `taskmill compact` adds it. "
        f"It also makes {layout.generations}/*/materialised again, if you delete that."
    )


def _stored(table: Path, files: str, as_of: datetime | None, kind: str = "view") -> str:
    until = f" where created_at <= timestamptz '{as_of.isoformat()}'" if as_of else ""
    return f'create {kind} stored."{table.name}" as {rows_in(files)}{until}'


def _files(table: Path, parts: tuple[Part, ...] = ()) -> str:
    """These parts, or else those that are there when a query starts."""
    folder, names = glob.escape(str(table)), [glob.escape(part.name) for part in parts]
    return f"[{', '.join(sql_string(f'{folder}/{name}') for name in names or ['*.parquet'])}]"


def rows_in(files: str) -> str:
    return f"from read_parquet({files}, union_by_name = true, hive_partitioning = false)"


def _unbound(view: str) -> str:
    """Binding a view costs about as much as a query on it, which would bind it again anyway."""
    return view.replace(" as", " with (defer_binding) as", 1)


def _needed(folder: Path, query: str | None) -> tuple[list[Path], list[str]]:
    """The tables' folders and the views' statements."""
    tables, views = needed(folder, query)
    return tables, [public_views()[name] for name in views]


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
