"""A made-up training history of any size, as a workspace and as flat files. See `sql/history.sql`.

    python benchmarks/made_up_history.py ROLLOUTS WORKSPACE [FOLDER_FOR_FLAT_FILES]

There is a task for every 100 rollouts, in 500 repositories, and ten checkpoints sample groups of
eight. A tenth of the tasks were hardened: most of their rollouts were graded again, some versions
were rolled back, and some changed the statement. A fifth of the rollouts have an overlay of two
constraints. There are faults, retries, findings, reviews, quarantines and another harness's
verdicts. A rollout has a patch and one to five steps, without their output.
"""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from taskmill.warehouse.compaction import conformed
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.parts import name_of
from taskmill.warehouse.records import RECORDS
from taskmill.warehouse.schemas import schema_of
from taskmill.warehouse.store import Store

SQL = Path(__file__).with_name("sql")
SCHEMAS = {record.TABLE: schema_of(record) for record in RECORDS}
BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
ROLLOUTS_AT_ONCE = 250_000


def history(size: int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect().execute("set enable_progress_bar = false")
    for name, value in {"size": size, "first": 0, "last": 0, "began": BEGAN}.items():
        connection.execute(f'set variable "{name}" = ?', [value])
    for name in ("history", "stored", "flat"):
        connection.execute((SQL / f"{name}.sql").read_text())
    return connection


def batches(connection: duckdb.DuckDBPyConnection, size: int) -> Iterator[int]:
    """Has the view `rollout` show each batch in turn. It is worked out once, for all its users."""
    connection.execute("alter view rollout rename to coming")
    for first in range(0, size, ROLLOUTS_AT_ONCE):
        last = min(first + ROLLOUTS_AT_ONCE, size)
        connection.execute(f'set variable "first" = {first}; set variable "last" = {last}')
        connection.execute("create or replace table rollout as from coming")
        yield first


def append(connection: duckdb.DuckDBPyConnection, layout: Layout, schema: str) -> None:
    """Writes parts as the store does. Going through records would take an hour."""
    number = time.time_ns()
    views = connection.execute("select view_name from duckdb_views where schema_name = ?", [schema])
    for table in sorted({name for (name,) in views.fetchall()} & SCHEMAS.keys()):
        rows = connection.table(f"{schema}.{table}")
        if "created_at" not in rows.columns:
            rows = rows.select("*, getvariable('began') as created_at")
        with pq.ParquetWriter(
            layout.tables / table / name_of(number), SCHEMAS[table], compression="zstd"
        ) as writer:
            for batch in rows.to_arrow_reader(122_880):
                writer.write_batch(conformed(batch, SCHEMAS[table]))


def fill(root: Path, size: int) -> None:
    layout, connection = Layout(root), history(size)
    Store(layout).append([])
    append(connection, layout, "once")
    for _ in batches(connection, size):
        append(connection, layout, "batch")


def flatten(folder: Path, size: int) -> None:
    """The files are DuckDB's own, with its defaults."""
    folder.mkdir()
    connection, large = history(size), ("rollouts", "steps", "constraints", "verdicts")
    for name in ("tasks", "runs"):
        connection.table(f"flat.{name}").write_parquet(str(folder / f"{name}.parquet"))
    for first in batches(connection, size):
        for name in large:
            connection.table(f"flat.{name}").write_parquet(str(folder / f"{name}-{first:012}"))
    for name in large:
        pieces = sorted(folder.glob(f"{name}-*"))
        whole = connection.read_parquet(list(map(str, pieces)))
        whole.write_parquet(str(folder / f"{name}.parquet"))
        for piece in pieces:
            piece.unlink()


if __name__ == "__main__":
    fill(Path(sys.argv[2]), int(sys.argv[1]))
    if sys.argv[3:]:
        flatten(Path(sys.argv[3]), int(sys.argv[1]))
