"""The Parquet store: immutable parts, appended by one writer at a time and by live training."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from .errors import Fault
from .layout import Layout, Part, is_small, locked, parts_in, publishing
from .records import RECORDS, Record
from .schemas import from_table, schema_of, to_table

R = TypeVar("R", bound=Record)

_EPOCH = datetime.fromtimestamp(0, UTC)


class Store:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._keys: dict[type[Record], set[tuple[Any, ...]]] | None = None
        self._kept: dict[type[Record], tuple[tuple[Part, ...], pa.Table]] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the workspace's one writer, making the workspace if need be. Readers never wait."""
        if self._keys is not None:
            yield
            return
        self.layout.create()
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.layout.root / ".writer.lock", wait=False))
            except BlockingIOError:
                raise Fault(
                    f"Another taskmill command is writing to {self.layout.root}. "
                    "Wait for it to end, then run this one again."
                ) from None
            self.complete_tables()
            self._keys = {}
            try:
                yield
            finally:
                self._keys = None

    def is_complete(self) -> bool:
        """Whether every table is there, with every column."""
        return not any(map(self._lacks_columns, RECORDS))

    def complete_tables(self) -> None:
        """An empty part gives every view its columns before the first row arrives."""
        if lacking := [record for record in RECORDS if self._lacks_columns(record)]:
            self._publish({record: schema_of(record).empty_table() for record in lacking})

    def append(self, rows: Iterable[Record]) -> int:
        """Store the rows that are new, and return how many were.

        Each table gets one part, in the order in which the tables first appear in `rows`. Callers
        put last the rows that mark their work as done, so that a kill in between loses nothing.
        """
        by_record = _by_record(rows)
        with self.writing():
            new = {
                record: {k: row for k, row in keyed.items() if k not in self._known_keys(record)}
                for record, keyed in by_record.items()
            }
            try:
                self._publish({r: to_table(r, list(k.values())) for r, k in new.items() if k})
            except BaseException:
                self._keys = {}  # some of the parts may be there
                raise
            for record, keyed in new.items():
                self._known_keys(record).update(keyed)
        return sum(map(len, new.values()))

    def append_beside(self, rows: Iterable[Record]) -> None:
        """As `append`, without being the writer. The caller sees to it that the keys are new."""
        self._publish({r: to_table(r, list(k.values())) for r, k in _by_record(rows).items()})

    def moment(self) -> datetime:
        """Every row stored so far has this `created_at` or an earlier one, and no later row has."""
        with locked(self._clock, wait=True):
            last = (parts[-1] for record in RECORDS if (parts := self._parts(record)))
            number = max((int(part.stem) for part in last), default=0)
            self._clock.write_text(str(max(number, self._last_number())))
        return _time_of(number)

    def read(self, record: type[R], **where: str | int | Collection[str]) -> list[R]:
        """Rows in the order stored. Each filter is one value or a collection of allowed values."""
        return from_table(record, self._scan(record, None, where))

    def values(self, record: type[Record], name: str) -> list[Any]:
        """One column of every row."""
        return self._scan(record, [name], {}).column(0).to_pylist()

    def next_sequence(self, record: type[Record]) -> int:
        return max(self.values(record, "sequence"), default=0) + 1

    def _known_keys(self, record: type[Record]) -> set[tuple[Any, ...]]:
        assert self._keys is not None
        if record not in self._keys:
            columns = self._scan(record, list(record.KEY), {}).to_pydict().values()
            self._keys[record] = set(zip(*columns, strict=True))
        return self._keys[record]

    def _scan(
        self, record: type[Record], columns: list[str] | None, where: dict[str, Any]
    ) -> pa.Table:
        self.layout.check()
        schema, parts = schema_of(record), parts_in(self.layout.tables / record.TABLE)
        allowed = {
            name: pa.array(
                [wanted] if isinstance(wanted, str | int) else list(wanted), schema.field(name).type
            )
            for name, wanted in where.items()
        }
        try:
            if is_small(parts):
                table = self._whole(record, parts)
                for name, values in allowed.items():
                    table = table.filter(
                        pc.call_function("is_in", [table[name]], pc.SetLookupOptions(values))
                    )
                return table if columns is None else table.select(columns)
            condition = ds.scalar(True)
            for name, values in allowed.items():
                condition &= ds.field(name).isin(values)
            return self._dataset(record, parts).to_table(columns=columns, filter=condition)
        except (pa.ArrowInvalid, OSError) as error:
            raise Fault(
                f"A part of table {record.TABLE} cannot be read: {error}. "
                "Restore that file from a backup, or move it out of the workspace."
            ) from error

    def _whole(self, record: type[Record], parts: tuple[Part, ...]) -> pa.Table:
        """Only the parts that have come since the last time are read."""
        known, table = self._kept.get(record, ((), None))
        if table is None or parts[: len(known)] != known:
            table = self._dataset(record, parts).to_table()
        elif new := parts[len(known) :]:
            table = pa.concat_tables([table, self._dataset(record, new).to_table()])
        self._kept[record] = (parts, table)
        return table

    def _dataset(self, record: type[Record], parts: Iterable[Part]) -> ds.Dataset:
        paths = [f"{self.layout.tables}/{record.TABLE}/{part.name}" for part in parts]
        return ds.dataset(paths, schema_of(record), format="parquet")

    def _lacks_columns(self, record: type[Record]) -> bool:
        """A view has the columns of all parts, so an empty one makes a new column NULL."""
        if not (parts := self._parts(record)):
            return True
        try:
            columns = _columns_of(parts[-1], parts[-1].stat().st_mtime_ns)
            return not columns.issuperset(schema_of(record).names)
        except (pa.ArrowInvalid, OSError):
            return False  # whatever reads that part will name it

    def _parts(self, record: type[Record]) -> list[Path]:
        return sorted((self.layout.tables / record.TABLE).glob("*.parquet"))

    @property
    def _clock(self) -> Path:
        """Locked for the length of one append. It holds the number of the last."""
        return self.layout.root / ".append.lock"

    def _last_number(self) -> int:
        text = self._clock.read_bytes()
        return int(text) if text.isdigit() else 0

    def _publish(self, tables: Mapping[type[Record], pa.Table]) -> None:
        if not tables:
            return
        with locked(self._clock, wait=True):
            # Names and `created_at` sort in the order written, even if the clock is set back.
            last = [int(parts[-1].stem) for record in tables if (parts := self._parts(record))]
            number = max(time.time_ns(), max([self._last_number(), *last]) + 1000)
            self._clock.write_text(str(number))
            for record, table in tables.items():
                at, field = table.schema.get_field_index("created_at"), table.field("created_at")
                stamps = pa.repeat(pa.scalar(_time_of(number), field.type), len(table))
                path = self.layout.tables / record.TABLE / f"{number:020d}.parquet"
                with publishing(path) as draft:
                    pq.write_table(table.set_column(at, field, stamps), draft, compression="zstd")


@lru_cache(maxsize=1024)
def _columns_of(part: Path, _written: int) -> frozenset[str]:
    """Every append asks this of every table's last part, which is mostly the same as before."""
    return frozenset(pq.read_schema(part).names)


def _by_record(rows: Iterable[Record]) -> dict[type[Record], dict[tuple[Any, ...], Record]]:
    found: dict[type[Record], dict[tuple[Any, ...], Record]] = {}
    for row in rows:
        key = tuple(getattr(row, name) for name in row.KEY)
        found.setdefault(type(row), {}).setdefault(key, row)
    return found


def _time_of(number: int) -> datetime:
    return _EPOCH + timedelta(microseconds=number // 1000)
