"""Large rows by their keys, in any order, with flat memory.

Parquet has no index, so a lookup would read a whole table. Instead, the first one copies the wanted
rows of that table into a scratch SQLite file, in a single pass.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from ...warehouse.compaction import batches_of
from ...warehouse.generations import Hold
from ...warehouse.layout import Layout
from ...warehouse.parts import names_in
from ...warehouse.records import Record
from ...warehouse.schemas import from_table, schema_of

R = TypeVar("R", bound=Record)


class Spool:
    def __init__(
        self, layout: Layout, file: Path | None, wanted: Callable[[str], set[str]]
    ) -> None:
        """`wanted` gives the values of a key that will be asked for."""
        self._layout, self._wanted = layout, wanted
        self._file = sqlite3.connect(file or "")  # which is a file without a name
        self._file.executescript("pragma journal_mode = off; pragma synchronous = off")
        self._schemas: dict[type[Record], pa.Schema] = {}

    def close(self) -> None:
        self._file.close()

    def rows(
        self, record: type[Record], key: str | None, *columns: str
    ) -> Iterator[dict[str, Any]]:
        """Those whose first key is this, in the order stored. A record's columns cannot vary."""
        for batch in self._batches(record, key, columns):
            for number in range(len(batch)):
                yield batch.slice(number, 1).to_pylist()[0]

    def records(self, record: type[R], keys: Iterable[str | None]) -> list[R]:
        """The same for several keys, with all columns."""
        columns = tuple(schema_of(record).names)
        batches = [batch for key in keys for batch in self._batches(record, key, columns)]
        return from_table(record, pa.Table.from_batches(batches)) if batches else []

    def _batches(
        self, record: type[Record], key: str | None, columns: tuple[str, ...]
    ) -> Iterator[pa.RecordBatch]:
        if key is None:
            return
        if record not in self._schemas:
            self._fill(record, columns)
        query = f"select size, data from {record.TABLE} where key = ? order by rowid"
        for size, data in self._file.execute(query, [key]):
            yield pa.ipc.read_record_batch(pa.decompress(data, size, "zstd"), self._schemas[record])

    def _fill(self, record: type[Record], columns: tuple[str, ...]) -> None:
        key, whole = record.KEY[0], schema_of(record)
        names = list(dict.fromkeys((key, *columns)))
        self._file.execute(f"create table {record.TABLE} (key, size, data)")
        wanted = self._wanted(key)
        schema = pa.schema([whole.field(name) for name in names])
        with Hold(self._layout) as tables:
            for name in names_in(tables / record.TABLE):
                for batch in batches_of(tables / record.TABLE / name, schema):
                    self._add(record, batch, wanted)
        self._file.execute(f"create index {record.TABLE}_keys on {record.TABLE} (key)")
        self._schemas[record] = schema

    def _add(self, record: type[Record], batch: pa.RecordBatch, wanted: set[str]) -> None:
        start = 0
        for key, same in groupby(batch.column(0).to_pylist()):
            length = len(list(same))
            if key in wanted:
                # A slice would be written with all the text of the rows around it.
                data = batch.take(list(range(start, start + length))).serialize()
                row = (key, len(data), pa.compress(data, "zstd", asbytes=True))
                self._file.execute(f"insert into {record.TABLE} values (?, ?, ?)", row)
            start += length
