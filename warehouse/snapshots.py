"""The public views at one instant, as files that need neither the workspace nor taskmill.

Each view is worked out here and stored twice: as a Parquet file, and as a table in a DuckDB file.
A view in that file could not read the Parquet file, since DuckDB would look for it from the working
directory.
"""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from .catalogue import OWN, descriptions
from .compaction import batches_of, row_groups
from .definitions import public_views
from .generations import Hold
from .layout import Layout
from .named_queries import named_queries, parameters_of
from .parts import Part, at_one_instant, tables_in
from .query import (
    connect_to,
    frugally,
    named_query,
    new_connection,
    sql_string,
    unreadable,
    with_least_memory,
)
from .records import Call, Record, Step, Transcript
from .schemas import schema_of
from .withholding import Sort, sort_of, withheld

DESCRIPTION, DATABASE = "snapshot.json", "warehouse.duckdb"
# DuckDB takes 2,048 rows at a time, however large. These views turn each row of one table into
# rows of their own, so they can be given a few megabytes at a time.
_ROW_BY_ROW: dict[str, type[Record]] = {
    "steps": Step,
    "calls": Call,
    "transcripts": Transcript,
    "messages": Transcript,
}
_PIECE_BYTES, _GROUPS_AT_ONCE = 4 << 20, 2
_SETTINGS = "set threads = 1; set preserve_insertion_order = false"
_PARQUET = "format parquet, compression zstd, row_group_size_bytes '32MB'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    meaning: str
    withheld: Sort | None


@dataclass(frozen=True)
class View:
    name: str
    meaning: str
    rows: int
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Contents:
    moment: datetime
    repo_ids: list[str]
    views: list[View]


def write_snapshot(
    layout: Layout, folder: Path, scratch: Path, hidden: Collection[Sort]
) -> Contents:
    """Into an empty folder. The columns of the `hidden` sorts are withheld."""
    (folder / "views").mkdir()
    settings = f"{_SETTINGS}; set temp_directory = {sql_string(str(scratch / 'spill'))}"
    with Hold(layout) as tables:
        listed, moment = at_one_instant(tables_in(tables)), datetime.now(UTC)
        with connect_to(layout, listed, public_views().values()) as connection:
            connection.execute(settings)
            try:
                names = connection.execute(named_query("repositories"), {"task_ids": None})
                repo_ids = sorted(name for (name,) in names.fetchall())
                views = [
                    _write_view(connection, listed, name, folder, hidden)
                    for name in public_views()
                    if not name.startswith("stored.")
                ]
            except (duckdb.IOException, duckdb.InvalidInputException) as error:
                if str(folder) in str(error):  # it is the disk, and no part
                    raise OSError(str(error)) from error
                raise unreadable(layout, error) from error
    (folder / "queries").mkdir()
    for name, query in standalone_queries().items():
        (folder / "queries" / f"{name}.sql").write_text(query, "utf-8")
    with_least_memory(partial(_write_database, folder, views, settings))
    return Contents(moment, repo_ids, sorted(views, key=lambda view: view.name))


def standalone_queries() -> dict[str, str]:
    """The named queries with DuckDB's variables for parameters, so that they run as they are."""
    return {name: _standalone(query) for name, query in named_queries().items()}


def _standalone(query: str) -> str:
    declared = parameters_of(query)

    def variable(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0].replace("-- $", "-- variable ")
        value, default = f"getvariable('{found[1]}')", declared[found[1]].default
        default = default or f"error('First run: set variable {found[1]} = ...')::varchar"
        return value if default == "null" else f"coalesce({value}, {default})"

    return re.sub(r"--.*|'[^']*'|\$(\w+)", variable, query)


def _write_view(
    connection: duckdb.DuckDBPyConnection,
    listed: Mapping[Path, tuple[Part, ...]],
    name: str,
    folder: Path,
    hidden: Collection[Sort],
) -> View:
    texts, columns = descriptions().get(name, {}), list[Column]()
    for column, type, *_ in connection.execute(f"describe {name}").fetchall():
        sort = sort_of(name, column, type) or "answers"
        columns.append(
            Column(column, type, texts.get(column, ""), sort if sort in hidden else None)
        )
    chosen = (
        withheld(c.name, c.type, c.withheld) if c.withheld else f'"{c.name}"' for c in columns
    )
    query, file = f"select {', '.join(chosen)} from {name}", _file(folder, name)
    if record := _ROW_BY_ROW.get(name):
        parts = [t / p.name for t, found in listed.items() if t.name == record.TABLE for p in found]
        _copy_in_pieces(connection, record, parts, query, file)
    else:
        copy = f"copy ({query}) to {sql_string(str(file))} ({_PARQUET})"
        frugally(connection, copy)
    return View(name, texts.get(OWN, ""), pq.read_metadata(file).num_rows, tuple(columns))


def _copy_in_pieces(
    whole: duckdb.DuckDBPyConnection,
    record: type[Record],
    parts: Sequence[Path],
    query: str,
    file: Path,
) -> None:
    schema = schema_of(record)
    with new_connection().execute("set threads = 1") as connection:
        owners = whole.sql("select rollout_id, episode_id from stored.attempts").to_arrow_reader()
        connection.from_arrow(owners).create("stored.attempts")
        connection.register("piece", schema.empty_table())
        connection.execute(f"create view stored.{record.TABLE} as from piece")
        for name in (name for name, own in _ROW_BY_ROW.items() if own is record):
            connection.execute(public_views()[name])

        def results() -> Iterator[pa.RecordBatch]:
            batches = (batch for part in parts for batch in batches_of(part, schema))
            for piece in row_groups(batches, _PIECE_BYTES):
                connection.register("piece", piece)
                yield from connection.sql(query).to_arrow_table().to_batches()

        empty = connection.sql(query).to_arrow_table()
        with pq.ParquetWriter(file, empty.schema, compression="zstd") as writer:
            for group in row_groups(results()):
                writer.write_table(group)


def _write_database(folder: Path, views: Sequence[View], *settings: str) -> None:
    for earlier_try in folder.glob(f"{DATABASE}*"):
        earlier_try.unlink()
    with new_connection().execute("; ".join(settings)) as connection:
        # The oldest format that compresses long texts.
        options = "storage_version 'v1.2.0', block_size 16384"
        connection.execute(f"attach {sql_string(str(folder / DATABASE))} as snapshot ({options})")
        connection.execute("set max_vacuum_tasks = 0")  # which would merge the row groups again
        connection.execute(f"use snapshot; {named_query('snapshot')}")
        _fill(connection, folder, views)


def _fill(connection: duckdb.DuckDBPyConnection, folder: Path, views: Sequence[View]) -> None:
    for view in views:
        _load(connection, view, _file(folder, view.name))
        comments = [f"comment on table {view.name} is {sql_string(view.meaning)}"]
        comments += (
            f'comment on column {view.name}."{column.name}" is {sql_string(column.meaning)}'
            for column in view.columns
        )
        connection.execute(f"begin; {'; '.join(comments)}; commit")
    for name, query in standalone_queries().items():
        connection.execute(f'create view "{name}" as\n{query}')
    connection.execute("checkpoint snapshot")


def _load(connection: duckdb.DuckDBPyConnection, view: View, file: Path) -> None:
    """DuckDB holds a row group whole, and bounds it only by rows. A checkpoint ends one sooner."""
    # Parquet has no integer as wide as DuckDB's sums.
    columns = ", ".join(f'"{c.name}"::{c.type} as "{c.name}"' for c in view.columns)
    source = f"read_parquet({_pattern(file)}, hive_partitioning = false, file_row_number = true)"
    rows = f"select {columns} from {source} where file_row_number >= ? and file_row_number < ?"
    layout = pq.read_metadata(file)
    sizes = (layout.row_group(number).num_rows for number in range(layout.num_row_groups))
    starts = list(accumulate(sizes, initial=0))[:-1:_GROUPS_AT_ONCE] or [0]
    first, *others = pairwise([*starts, view.rows])
    connection.execute(f"create table {view.name} as {rows}", first)
    for bounds in others:
        connection.execute("checkpoint snapshot")
        connection.execute(f"insert into {view.name} {rows}", bounds)


def _file(folder: Path, view: str) -> Path:
    return folder / "views" / f"{view}.parquet"


def _pattern(file: Path) -> str:
    return sql_string(glob.escape(str(file)))
