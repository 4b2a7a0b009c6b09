"""The `compact` operation."""

from dataclasses import dataclass, field
from pathlib import Path

from ..warehouse import generations
from ..warehouse.compaction import merge_parts
from ..warehouse.damage import damage, damaged_parts
from ..warehouse.materialising import materialise
from ..warehouse.parts import names_in, tables_in
from ..warehouse.upkeep import tidy
from .context import Context, log


@dataclass(frozen=True)
class Compaction:
    parts_before: int
    parts_after: int
    tables: list[str] = field(default_factory=list)  # those in which parts were merged
    rewritten_bytes: int = 0
    held_generations: int = 0  # older ones, which stay until their readers have gone
    database: Path | None = None
    postponed: bool = False


def compact(context: Context) -> Compaction:
    """Merge small parts, materialise the costly views, and make or renew `warehouse.duckdb`."""
    layout = context.layout
    layout.check()
    with context.store.writing():
        generations.settle(layout)  # a reader may have been in its way as the writing began
        tables = generations.current(layout)
        before = sum(len(names_in(table)) for table in tables_in(tables))
        if tables == layout.tables:
            log.warning(
                "Nothing was merged, since %s cannot be moved into %s. Close the connections to "
                "this workspace. If that folder is a mount or a link of yours, copy it into place.",
                layout.tables,
                layout.generations,
            )
            return Compaction(before, before, postponed=True)
        if damaged := damaged_parts(layout, thoroughly=False):  # also one that needs no merging
            raise damage(damaged)
        merged = merge_parts(layout)
        materialise(layout)
        tidy(layout, with_database=True)
        runs = [run for found in merged.values() for run in found]
        return Compaction(
            parts_before=before,
            parts_after=before - sum(len(run) - 1 for run in runs),
            tables=list(merged),
            rewritten_bytes=sum(part.size for run in runs for part in run),
            held_generations=len(generations.older(layout)),
            database=layout.database if layout.database.is_file() else None,
        )
