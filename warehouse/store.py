"""The Parquet store: immutable parts, appended by one writer at a time and by live training."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from . import appends, generations
from .damage import find_damage
from .errors import Busy, Fault, Refused
from .layout import Layout, locked
from .parts import Part, is_small, names_in, parts_in
from .records import RECORDS, Purge, Record
from .schemas import from_table, schema_of, storable, to_table
from .upkeep import sweep, tidy

R = TypeVar("R", bound=Record)

_PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)


def _nothing() -> None:
    pass


class Store:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._keys: dict[type[Record], set[tuple[Any, ...]]] | None = None
        self._kept: dict[type[Record], tuple[tuple[Part, ...], pa.Table]] = {}
        self._has_swept = False

    @contextmanager
    def writing(self, *, for_purge: bool = False) -> Iterator[None]:
        """Be the workspace's one writer, making the workspace if need be. Readers never wait."""
        if self._keys is not None:
            yield
            return
        self.layout.check_usable()
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.layout.writer_lock, wait=False))
            except BlockingIOError:
                raise Busy(
                    f"Another taskmill command is writing to {self.layout.root}. "
                    "Wait for it to end, then run this one again."
                ) from None
            generations.settle(self.layout)
            appends.finish(self.layout)
            self.complete_tables()
            if not self.layout.exists():
                self.layout.mark()
            if not for_purge:
                self.require_purges_finished()
                tidy(self.layout)
                if not self._has_swept:
                    sweep(self.layout)
                    self._has_swept = True
            self._keys = {}
            try:
                yield
            finally:
                self._keys = None

    def create(self) -> None:
        """Make the workspace, unless it is there."""
        self.layout.check_usable()
        if not self.layout.exists():
            self.append([])

    def purges(self) -> dict[str, Purge]:
        """The state of each, by `repo_id`."""
        return {row.repo_id: row for row in self.read(Purge)}

    def require_purges_finished(self) -> None:
        """Until then there may be rows whose files are gone, and that must not be copied."""
        states = self._scan(Purge, ["repo_id", "finished"], {}).to_pydict().values()
        for name in (name for name, ended in dict(zip(*states, strict=True)).items() if not ended):
            command = shlex.join(["taskmill", "purge", name, "--yes", "-w", str(self.layout.root)])
            raise Refused(f"The purge of {name} has not ended. Finish it with: {command}")

    def forget_keys(self) -> None:
        """For the writer, when rows have been removed."""
        assert self._keys is not None
        self._keys = {}

    def is_complete(self) -> bool:
        """Whether every table is there, with every column."""
        return not self._incomplete()

    def complete_tables(self) -> None:
        """An empty part gives every view its columns before the first row arrives."""
        if lacking := self._incomplete():
            self._publish({record: schema_of(record).empty_table() for record in lacking})

    def append(self, rows: Iterable[Record]) -> int:
        """Store the rows that are new, and return how many were.

        Each table gets one part, in the order in which the tables first appear in `rows`. Callers
        put last the rows that mark their work as done, since a reader may look in between.
        """
        by_record = _by_record(rows)
        with self.writing():
            appends.finish(self.layout)
            new = {
                record: {k: row for k, row in keyed.items() if k not in self._known_keys(record)}
                for record, keyed in by_record.items()
            }
            try:
                self._publish({r: to_table(r, list(k.values())) for r, k in new.items() if k})
                appends.finish(self.layout)
            except BaseException:
                self._keys = {}  # it may have been stored all the same
                raise
            for record, keyed in new.items():
                self._known_keys(record).update(keyed)
        return sum(map(len, new.values()))

    def append_beside(self, rows: Iterable[Record], check: Callable[[], None] = _nothing) -> None:
        """As `append`, without being the writer. The caller sees to it that the keys are new.

        `check` may raise. Nothing else is stored between it and the rows.
        """
        tables = {r: to_table(r, list(k.values())) for r, k in _by_record(rows).items()}
        self._publish(tables, check)

    def moment(self, *only: type[Record]) -> datetime:
        """Every row stored so far has this `created_at` or an earlier one, and no later row has.

        With `only`, that holds for the rows of these tables.
        """
        return appends.moment(self.layout, (record.TABLE for record in only or RECORDS))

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
        schema, hold = schema_of(record), generations.Hold(self.layout)
        folder = hold.tables / record.TABLE
        allowed = {
            name: pa.array(
                storable((wanted,) if isinstance(wanted, str | int) else tuple(wanted)),
                schema.field(name).type,
            )
            for name, wanted in where.items()
        }
        try:
            if is_small(parts := parts_in(folder)):
                table = self._whole(record, folder, parts)
                for name, values in allowed.items():
                    table = table.filter(
                        pc.call_function("is_in", [table[name]], pc.SetLookupOptions(values))
                    )
                return table if columns is None else table.select(columns)
            condition = ds.scalar(True)
            for name, values in allowed.items():
                condition &= ds.field(name).isin(values)
            return _dataset(record, folder, parts).to_table(columns=columns, filter=condition)
        except (pa.ArrowException, OSError) as error:
            raise find_damage(self.layout) or Fault(
                f"The table {folder} cannot be read: {error}. Restore it from a backup."
            ) from error
        finally:
            hold.release()

    def _whole(self, record: type[Record], folder: Path, parts: tuple[Part, ...]) -> pa.Table:
        """Only the parts that have come since the last time are read."""
        known, table = self._kept.get(record, ((), None))
        if table is None or parts[: len(known)] != known:
            table = _dataset(record, folder, parts).to_table()
        elif new := parts[len(known) :]:
            table = pa.concat_tables([table, _dataset(record, folder, new).to_table()])
        self._kept[record] = (parts, table)
        return table

    def _incomplete(self) -> list[type[Record]]:
        with generations.Hold(self.layout) as folder:
            return [record for record in RECORDS if _lacks_columns(record, folder / record.TABLE)]

    def _publish(
        self, tables: Mapping[type[Record], pa.Table], check: Callable[[], None] = _nothing
    ) -> None:
        if tables:
            appends.append(self.layout, {r.TABLE: table for r, table in tables.items()}, check)


def _dataset(record: type[Record], folder: Path, parts: Iterable[Part]) -> ds.Dataset:
    paths = [f"{folder}/{part.name}" for part in parts]
    return ds.dataset(paths, schema_of(record), format=_PARQUET)


def _lacks_columns(record: type[Record], folder: Path) -> bool:
    """A view has the columns of all parts, so an empty one makes a new column NULL."""
    if not (names := names_in(folder)):
        return True
    try:
        last = folder / names[-1]
        return not _columns_of(last, last.stat().st_mtime_ns).issuperset(schema_of(record).names)
    except (pa.ArrowInvalid, OSError):
        return False  # whatever reads that part will name it


@lru_cache(maxsize=1024)
def _columns_of(part: Path, _written: int) -> frozenset[str]:
    """Every append asks this of every table's last part, which is mostly the same as before."""
    return frozenset(pq.read_schema(part).names)


def _by_record(rows: Iterable[Record]) -> dict[type[Record], dict[tuple[Any, ...], Record]]:
    found: dict[type[Record], dict[tuple[Any, ...], Record]] = {}
    for row in rows:
        key = tuple(storable(getattr(row, name)) for name in row.KEY)
        found.setdefault(type(row), {}).setdefault(key, row)
    return found
