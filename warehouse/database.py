"""`warehouse.duckdb`: the views in a file, for programs that know nothing of taskmill.

It is a link to `generations/N/KEY/warehouse.duckdb`, which reads that generation. No such file is
opened here once it is published, so a holder blocks nothing. DuckDB follows the link, and so keeps
a holder's write-ahead log away from the next file.
"""

import glob
import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from .catalogue import OWN, descriptions
from .definitions import public_views
from .generations import current, every
from .ids import digest
from .layout import Layout, point, publishing
from .query import named_query, new_connection, rows_in, sql_string
from .records import RECORDS
from .schemas import schema_of

log = logging.getLogger("taskmill")

_NAME, _AS_MADE, _KEPT = "warehouse.duckdb", "sha256", "warehouse-kept-{}.duckdb"
# A program that has just followed the old link has yet to lock its file.
_GRACE_SECONDS = 0.5


def renew(layout: Layout) -> None:
    """For the writer: have the file show the current views, generation and place."""
    tables, link = current(layout), layout.database
    file = tables.parent / digest(_version(), str(tables)) / _NAME
    if link.is_symlink() and link.resolve() == file.resolve() and file.is_file():
        return
    if not link.is_symlink() and link.exists():  # a copy that followed links, or a user's own
        if _held([link]):
            log.warning("%s is open and no link, so it is left as it is for now.", link)
            return
        if _is_changed(link, _files(layout)):
            _keep(layout, link)
    if not file.is_file():
        shutil.rmtree(file.parent, ignore_errors=True)
        with publishing(file.parent) as draft:
            draft.mkdir()
            shutil.copyfile(_template(layout), draft / _NAME)
            _aim(draft / _NAME, tables)
            (draft / _AS_MADE).write_text(_hash(draft / _NAME))
    had_link = link.is_symlink()
    point(link, file)
    if had_link:
        time.sleep(_GRACE_SECONDS)


def sweep(layout: Layout) -> set[Path]:
    """For the writer: delete the files that are out of use. Returns the tables that others read."""
    files, linked = _files(layout), layout.database.resolve()
    past = [file for file in files if file.resolve() != linked]
    for file in set(past) - _held(past):
        if _is_changed(file, [file]):
            _keep(layout, file)
        file.unlink(missing_ok=True)
        shutil.rmtree(file.parent, ignore_errors=True)
    return {file.parent.with_name("tables") for file in files if file.exists()}


def saved_in(layout: Layout) -> list[Path]:
    """The files in which a user has saved something, with their logs."""
    files, own = _files(layout), layout.database
    found = [file for file in files if _is_changed(file, [file])]
    if own.is_file() and not own.is_symlink() and _is_changed(own, files):
        found.append(own)
    found += sorted(layout.root.glob(_KEPT.format("*")))
    return [path for file in found for path in (_log_of(file), file) if path.exists()]


def _files(layout: Layout) -> list[Path]:
    return [file for tables in every(layout) for file in tables.parent.glob(f"[!.]*/{_NAME}")]


def _held(files: list[Path]) -> set[Path]:
    if not files:
        return set()
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("lock_probe.py"), *files]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return set(files) if done.returncode else {files[int(n)] for n in done.stdout.split()}


def _is_changed(file: Path, originals: list[Path]) -> bool:
    stamps = (original.with_name(_AS_MADE) for original in originals)
    as_made = {stamp.read_text() for stamp in stamps if stamp.is_file()}
    return _log_of(file).exists() or _hash(file) not in as_made


def _keep(layout: Layout, file: Path) -> None:
    """A user has saved something in it, which is not ours to delete."""
    kept = layout.root / _KEPT.format(f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    if _log_of(file).exists():
        shutil.copyfile(_log_of(file), _log_of(kept))
    shutil.move(file, kept)
    _log_of(file).unlink(missing_ok=True)
    with suppress(duckdb.Error):  # its own tables are whole even so
        _aim(kept, layout.tables)
    log.warning("Something was saved in %s, which is now renewed. It is kept in %s.", _NAME, kept)


def _log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def _hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _aim(file: Path, tables: Path) -> None:
    with new_connection() as connection:
        connection.execute(f"attach {sql_string(str(file))} as warehouse; use warehouse")
        _set_folder(connection, tables)
        connection.execute("checkpoint warehouse")


def _set_folder(connection: duckdb.DuckDBPyConnection, tables: Path) -> None:
    folder = sql_string(glob.escape(os.path.abspath(tables)))
    connection.execute(f"create or replace macro stored.folder() as {folder}")


@cache
def _version() -> str:
    schemas = (f"{record.TABLE} {schema_of(record)}" for record in RECORDS)
    texts = (*public_views().values(), named_query("database"), repr(descriptions()))
    return digest(duckdb.__version__, *texts, *schemas)


def _template(layout: Layout) -> Path:
    """Binding every view takes a second, so it is done once, and on empty tables."""
    template = layout.cache / "warehouse" / f"{_version()}.duckdb"
    if template.is_file():
        return template
    with (
        publishing(template) as draft,
        tempfile.TemporaryDirectory(dir=draft.parent) as empty,
        new_connection() as connection,
    ):
        # The oldest format, which every DuckDB 1.x reads.
        options = "storage_version 'v1.0.0', block_size 16384"
        connection.execute(f"attach {sql_string(str(draft))} as warehouse ({options})")
        connection.execute(f"use warehouse; begin; {named_query('database')}")
        _set_folder(connection, Path(empty))
        for record in RECORDS:
            (table := Path(empty, record.TABLE)).mkdir()
            pq.write_table(schema_of(record).empty_table(), table / "empty.parquet")
            rows = rows_in(f"stored.folder() || '/{record.TABLE}/*.parquet'")
            connection.execute(f'create view stored."{record.TABLE}" as {rows}')
        for view in public_views().values():
            connection.execute(view)
        _describe(connection)
        connection.execute("commit; checkpoint warehouse")
    return template


def _describe(connection: duckdb.DuckDBPyConnection) -> None:
    for view, columns in connection.execute(named_query("database_columns")).fetchall():
        texts = descriptions().get(view, {})
        for column in (name for name in (OWN, *columns) if name in texts):
            what = f'view "{view}"' if column == OWN else f'column "{view}"."{column}"'
            connection.execute(f"comment on {what} is {sql_string(texts[column])}")
