"""What the writer does about drafts, generations and `warehouse.duckdb`."""

import os

from . import generations
from .drafts import sweep_drafts
from .layout import Layout
from .parts import tables_in


def sweep(layout: Layout) -> None:
    """Remove the drafts that killed commands have left anywhere in the workspace."""
    folders = [layout.root, layout.exports, layout.environments, *layout.cache.glob("*/")]
    folders += layout.cache.glob("compiled/*/")
    for tables in {generations.current(layout), *generations.every(layout)}:
        folders += [tables.parent, tables, *tables_in(tables)]
    for folder in folders:
        sweep_drafts(folder)


def tidy(layout: Layout, *, with_database: bool = False) -> None:
    """Making the first `warehouse.duckdb` takes a second, so it has to be asked for."""
    older, wanted = generations.older(layout), with_database or os.path.lexists(layout.database)
    if generations.current(layout) == layout.tables or not (older or wanted):
        return
    import duckdb

    from . import database

    try:
        if wanted:
            database.renew(layout)
        in_use = database.sweep(layout)
    except (OSError, duckdb.Error) as error:  # the rows matter more, and do not need it
        database.log.warning("%s could not be renewed: %s", layout.database, error)
        return
    for tables in set(older) - in_use:
        generations.retire(layout, tables)
