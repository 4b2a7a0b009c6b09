"""DuckDB, in memory, over the store's files. It holds no lock, so it never blocks a writer."""

import glob
from pathlib import Path
from typing import Any

import duckdb

from .errors import BadInput, Fault
from .layout import Layout

_HERE = Path(__file__).parent


def connect(layout: Layout) -> duckdb.DuckDBPyConnection:
    """A connection with the public views, and the raw tables in the schema `stored`."""
    layout.check()
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false; create schema stored")
    try:
        for table in sorted(layout.tables.glob("[a-z]*")):
            pattern = sql_string(f"{glob.escape(str(table))}/*.parquet")
            connection.execute(
                f'create view stored."{table.name}" as '
                f"from read_parquet({pattern}, union_by_name = true, hive_partitioning = false)"
            )
        for view in sorted((_HERE / "views").glob("*.sql")):
            connection.execute(view.read_text())
    except duckdb.Error as error:
        raise Fault(
            f"The tables in {layout.tables} cannot be opened: {error}\n"
            "If a file is named above, restore it from a backup or move it out of the workspace. "
            "If a table is missing, any command that writes makes it again."
        ) from error
    return connection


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
