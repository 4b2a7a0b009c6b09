"""Streams the rows of Parquet and Arrow files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...warehouse.limits import MAX_ROW_BYTES, MB
from ...warehouse.nesting import is_too_deep
from .json_rows import NEVER_READ, Broken, too_deep, too_large

STARTS = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_BATCH_ROWS = 64


def table_rows(path: Path, start: bytes) -> Iterator[tuple[int, Any]]:
    """Each with its number."""
    number = 1
    try:
        for batch in _parquet(path) if start.startswith(b"PAR1") else _arrow(path, start):
            if isinstance(batch, int):
                others = f" So are the {batch - 1:,} that follow, on average." * (batch > 1)
                yield number, Broken(too_large().reason + others)
                number += batch
                continue
            for row in _rows(batch):
                yield number, row
                number += 1
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        yield number, Broken(f"The file is damaged from here on ({error}).")


def _parquet(path: Path) -> Iterator[pa.RecordBatch | int]:
    """In place of a row group whose rows are too large to unpack, how many it has."""
    with pq.ParquetFile(path, buffer_size=MB, pre_buffer=False) as file:
        columns = [name for name in file.schema_arrow.names if name not in NEVER_READ]
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            chunks = (group.column(at) for at in range(group.num_columns))
            # A run of one value takes next to no bytes until it is read.
            size = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
            if size > MAX_ROW_BYTES * max(group.num_rows, 1):
                yield group.num_rows
                continue
            # One value may be nearly all of the group, and be in every row.
            rows = min(max(MAX_ROW_BYTES // max(size, 1), 1), _BATCH_ROWS)
            yield from file.iter_batches(rows, [number], columns, use_threads=False)


def _arrow(path: Path, start: bytes) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        if start.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pa.ipc.open_stream(file)
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts a file's offsets, and would read beyond it
            kept = batch.select([name for name in batch.schema.names if name not in NEVER_READ])
            yield from (kept.slice(at, _BATCH_ROWS) for at in range(0, len(kept), _BATCH_ROWS))


def _rows(batch: pa.RecordBatch) -> Iterator[Any]:
    if batch.nbytes <= MAX_ROW_BYTES:
        yield from (too_deep() if is_too_deep(row) else row for row in batch.to_pylist())
    elif len(batch) == 1:
        yield too_large()
    else:
        yield from (row for at in range(len(batch)) for row in _rows(batch.slice(at, 1)))
