"""What the writer does about generations and `warehouse.duckdb`, as it starts and after a merge."""

import os

from . import generations
from .layout import Layout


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
