"""Reads many rows of a large table in one pass, with flat memory."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from .compaction import batches_of, opened
from .generations import Hold
from .layout import Layout
from .parts import names_in
from .records import Record
from .schemas import from_table, schema_of

R = TypeVar("R", bound=Record)


def scan(layout: Layout, record: type[R], wanted: Collection[str]) -> Iterator[list[R]]:
    """The rows whose first key is wanted, in the order stored, a few megabytes at a time.

    Parts that are stored meanwhile are not read.
    """
    schema, key = schema_of(record), record.KEY[0]
    with Hold(layout) as tables:
        folder = tables / record.TABLE
        for name in names_in(folder) if wanted else ():
            if not _has_any(folder / name, key, wanted):
                continue
            for batch in batches_of(folder / name, schema):
                kept = batch.filter(pa.array([each in wanted for each in batch[key].to_pylist()]))
                if len(kept):
                    yield from_table(record, pa.Table.from_batches([kept]))


def _has_any(part: Path, key: str, wanted: Collection[str]) -> bool:
    with opened(part) as file:
        keys = (batch[key].unique() for batch in file.iter_batches(columns=[key]))
        return any(each in wanted for found in keys for each in found.to_pylist())
