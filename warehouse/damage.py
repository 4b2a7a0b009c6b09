"""Finds the parts that cannot be read. None is ever passed over, moved or deleted."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .errors import Fault, listed
from .generations import Hold
from .layout import Layout
from .parts import names_in, tables_in

_ROWS_AT_ONCE = 256


def damaged_parts(layout: Layout, *, thoroughly: bool) -> dict[Path, str]:
    """With the cause of each. A footer shows a part that was cut; other harm needs every page."""
    with Hold(layout) as tables:
        paths = (table / name for table in tables_in(tables) for name in names_in(table))
        return {path: cause for path in paths if (cause := _harm(path, thoroughly))}


def find_damage(layout: Layout) -> Fault | None:
    """For after a failed read, since DuckDB and Arrow do not always say which file it was."""
    found = damaged_parts(layout, thoroughly=False) or damaged_parts(layout, thoroughly=True)
    return damage(found) if found else None


def damage(parts: Mapping[Path, object]) -> Fault:
    (first, cause), *others = parts.items()
    more = f" Nor can {listed([str(path) for path, _ in others])}." * bool(others)
    return Fault(
        f"{first} cannot be read: {' '.join(str(cause).split()).rstrip('.')}.{more}\n"
        "Restore the file from a backup. Without one, move it out of the workspace: its rows are "
        "then lost, and the command that stored them can make them again."
    )


def part_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Each page gets a checksum."""
    return pq.ParquetWriter(path, schema, compression="zstd", write_page_checksum=True)


def checked_file(part: Path) -> pq.ParquetFile:
    """For reading bit by bit. A page whose bytes have changed raises, and gives no wrong rows."""
    return pq.ParquetFile(
        part, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    )


def _harm(part: Path, thoroughly: bool) -> str | None:
    try:
        with checked_file(part) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False) if thoroughly else ():
                batch.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        return str(error)
    return None
