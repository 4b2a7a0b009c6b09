"""Writes the files that `materialised.py` describes."""

import fcntl
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import duckdb

from . import generations
from .drafts import drafting
from .errors import Fault
from .layout import Layout, folder_locked, sync
from .materialised import FOLDER, VIEWS, file_of, is_large, is_whole
from .parts import Part, at_one_instant, tables_in
from .query import connect_materialised, frugally, sql_string

log = logging.getLogger("taskmill")

_PARQUET = "format parquet, compression snappy, row_group_size_bytes '64MB'"


def materialise(layout: Layout) -> None:
    """For the writer, while the generation before a merge is still there."""
    tables = generations.current(layout)
    listed = at_one_instant(tables_in(tables))
    files = {view: file_of(tables, view, listed) for view in VIEWS} if is_large(tables) else {}
    _drop_stale(tables, set(files.values()))
    for view, file in files.items():
        if is_whole(file):
            continue
        try:
            file.parent.mkdir(exist_ok=True)
            if not _inherit(layout, file):
                log.info("Working out the view %s", view)
                _write(layout, listed, view, file)
        except (OSError, Fault, duckdb.Error) as error:  # no row and no answer depends on it
            log.warning("The view %s could not be stored, so queries are slower: %s", view, error)
            return


def _drop_stale(tables: Path, wanted: set[Path]) -> None:
    """A reader may be about to open one, so they stay while the generation is held."""
    if stale := set((tables.parent / FOLDER).glob("*.parquet")) - wanted:
        with suppress(BlockingIOError), folder_locked(tables, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for file in stale:
                file.unlink()


def _inherit(layout: Layout, file: Path) -> bool:
    """A merge of other tables' parts leaves a view's file as good as it was."""
    for tables in generations.older(layout):
        if is_whole(old := tables.parent / FOLDER / file.name):
            with suppress(OSError):
                os.link(old, file)
                return True
    return False


def _write(layout: Layout, listed: Mapping[Path, tuple[Part, ...]], view: str, file: Path) -> None:
    with (
        drafting(layout.generations) as folder,
        connect_materialised(layout, generations.current(layout), listed, view) as connection,
    ):
        draft = folder / "draft"
        connection.execute(
            f"set temp_directory = {sql_string(f'{folder}/spill')}; "
            "set preserve_insertion_order = false; set threads = 2"
        )
        copy = f"copy ({VIEWS[view]}) to {sql_string(str(draft))} ({_PARQUET})"
        frugally(connection, copy, least_mb=1024)
        sync(draft)
        draft.replace(file)
