"""Merging small parts: which ones, and the merge itself. Rows keep their order and their values."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from . import generations
from .damage import checked_file, damage, part_writer
from .drafts import drafting
from .errors import Fault
from .layout import Layout, sync
from .parts import Part, at_one_instant, merged_name, number_of, tables_in

_FULL_BYTES = 64 << 20  # a part of this size is never rewritten
_TRIFLE_BYTES = 1 << 20  # and one of this size is, whenever it has a neighbour
_GROUP_BYTES, _GROUP_ROWS = 32 << 20, 122_880
_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 1024
_BATCHES_APART = 256


def merge_parts(layout: Layout) -> dict[str, list[Sequence[Part]]]:
    """For the writer. Returns the runs of parts that each became one, by table."""
    listed = at_one_instant(tables_in(generations.current(layout)))
    plan = {table: runs for table, parts in listed.items() if (runs := runs_to_merge(parts))}
    if not plan:
        return {}
    with drafting(layout.generations) as folder:
        draft = folder / "draft"
        for table, runs in plan.items():
            (target := draft / "tables" / table.name).mkdir(parents=True)
            for run in runs:
                paths = [table / part.name for part in run]
                _merge(paths, target / merged_name(run[0].name, run[-1].name))
        merged = {table: [p.name for run in runs for p in run] for table, runs in plan.items()}
        generations.advance(layout, merged, draft)
    return {table.name: runs for table, runs in plan.items()}


def runs_to_merge(parts: Sequence[Part]) -> list[Sequence[Part]]:
    """Only neighbours are merged, which keeps the order of rows."""
    runs, size = [list[Part]()], 0
    for part in parts:
        stays = part.size >= _FULL_BYTES or not number_of(part.name)
        if not stays:
            runs[-1].append(part)
            size += part.size
        if stays or size >= 2 * _FULL_BYTES:
            runs.append([])
            size = 0
    return [found for run in runs for found in _worth_merging(run)]


def _worth_merging(run: Sequence[Part]) -> Iterator[Sequence[Part]]:
    """A part is rewritten only if it at least doubles, so a row is copied a few times in all."""
    if len(run) < 2:
        return
    largest = max(run, key=lambda part: part.size)
    if largest.size <= max(_TRIFLE_BYTES, sum(part.size for part in run) / 2):
        yield run
    else:
        yield from _worth_merging(run[: run.index(largest)])
        yield from _worth_merging(run[run.index(largest) + 1 :])


def _merge(parts: list[Path], target: Path) -> None:
    # The parts' own columns, not the record's: one that this version does not know is kept.
    schema, rows = pa.schema([]), 0
    for part in parts:
        with opened(part) as file:
            schema = pa.unify_schemas([schema, file.schema_arrow], promote_options="permissive")
            rows += file.metadata.num_rows
    with part_writer(target, schema) as writer:
        for group in row_groups(batch for part in parts for batch in batches_of(part, schema)):
            writer.write_table(group)
    sync(target)
    if (written := pq.read_metadata(target).num_rows) != rows:
        raise Fault(
            f"The parts of {parts[0].parent} promise {rows} rows and gave {written}, so nothing "
            "was merged. Check the disk, and restore that folder from a backup."
        )


def row_groups(
    batches: Iterable[pa.RecordBatch], most_bytes: int = _GROUP_BYTES
) -> Iterator[pa.Table]:
    """Gathers batches until there are enough for one."""
    joined, loose, size, rows = list[pa.RecordBatch](), list[pa.RecordBatch](), 0, 0
    for batch in batches:
        loose.append(batch)
        size, rows = size + batch.get_total_buffer_size(), rows + len(batch)
        if size >= most_bytes or rows >= _GROUP_ROWS:
            yield pa.Table.from_batches(joined + loose)
            joined, loose, size, rows = [], [], 0, 0
        elif len(loose) == _BATCHES_APART:  # a batch of one row takes far more than its bytes
            joined, loose = [*joined, pa.concat_batches(loose)], []
    if rows:
        yield pa.Table.from_batches(joined + loose)


def batches_of(part: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Each of a few megabytes, with the schema's columns only."""
    with opened(part) as file:
        columns = [name for name in file.schema_arrow.names if name in schema.names]
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            rows = min(max(fitting, 1), _BATCH_ROWS)
            for batch in file.iter_batches(rows, [number], columns, use_threads=False):
                yield conformed(batch, schema)


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A column that is newer than the batch's part is null."""
    if batch.schema == schema:
        return batch
    names = batch.schema.names
    columns = [
        batch[f.name].cast(f.type) if f.name in names else pa.nulls(len(batch), f.type)
        for f in schema
    ]
    return pa.record_batch(columns, schema=schema)


@contextmanager
def opened(part: Path) -> Iterator[pq.ParquetFile]:
    try:
        with checked_file(part) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise damage({part: error}) from error
