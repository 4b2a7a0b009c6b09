"""One append: a part for each of several tables, of which all are stored or none.

The parts are written side by side, and one rename of their folder decides that they are stored.
They are then moved to their tables in order. Whoever has the next turn moves what a kill has left.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from . import generations
from .damage import part_writer
from .disks import writing_in
from .layout import Layout, locked, publishing, sync
from .parts import last_number, name_of

_ARRIVING = ".arriving"  # among the tables, so that it goes with them to the next generation
_WAITING = re.compile(r"\d{3}-(\w+)-(\d+)")  # its place in the order, its table and its number
_EPOCH = datetime.fromtimestamp(0, UTC)


def append(layout: Layout, tables: Mapping[str, pa.Table], check: Callable[[], None]) -> None:
    """`check` may raise. Nothing else is stored between it and the rows.

    An OSError means that nothing was stored. One that comes later is left for the next turn.
    """
    with _turn(layout) as folder, writing_in(layout.root):
        check()
        # Names and `created_at` sort in the order written, even if the clock is set back.
        last = last_number(folder / name for name in tables)
        number = max(time.time_ns(), max(_on_clock(layout), last) + 1000)
        layout.clock.write_text(str(number))
        with publishing(folder / _ARRIVING) as draft:
            draft.mkdir()
            for position, (name, table) in enumerate(tables.items()):
                _write(draft / f"{position:03d}-{name}-{number}", table, _time_of(number))
            sync(draft)
        with suppress(OSError):
            _move_in(layout, folder)


def finish(layout: Layout) -> None:
    """Complete an append that was cut short, before going by what is stored."""
    if (generations.current(layout) / _ARRIVING).exists():
        with _turn(layout):
            pass


def moment(layout: Layout, tables: Iterable[str]) -> datetime:
    """That of the last row in these tables. Every row to come will have a later one."""
    with _turn(layout) as folder:
        number = last_number(folder / name for name in tables)
        layout.clock.write_text(str(max(number, _on_clock(layout))))
    return _time_of(number)


@contextmanager
def _turn(layout: Layout) -> Iterator[Path]:
    with locked(layout.clock, wait=True):
        if ((folder := generations.current(layout)) / _ARRIVING).exists():
            with writing_in(layout.root):
                _move_in(layout, folder)
        yield folder


def _write(path: Path, table: pa.Table, when: datetime) -> None:
    at, field = table.schema.get_field_index("created_at"), table.field("created_at")
    stamps = pa.repeat(pa.scalar(when, field.type), len(table))
    with part_writer(path, table.schema) as writer:
        writer.write_table(table.set_column(at, field, stamps))
    sync(path)


def _move_in(layout: Layout, folder: Path) -> None:
    older = generations.older(layout)
    for part in sorted((folder / _ARRIVING).iterdir()):
        if found := _WAITING.fullmatch(part.name):
            (table := folder / found[1]).mkdir(exist_ok=True)
            os.replace(part, table / name_of(int(found[2])))
            generations.share(table, older)
    shutil.rmtree(folder / _ARRIVING)


def _on_clock(layout: Layout) -> int:
    text = layout.clock.read_bytes()
    return int(text) if text.isdigit() else 0


def _time_of(number: int) -> datetime:
    return _EPOCH + timedelta(microseconds=number // 1000)
