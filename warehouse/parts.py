"""The files that a table is made of.

A part is named by the number of the append that made it, and a merged one `FIRST-LAST`. So the
names sort in the order stored.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SMALL_BYTES = 2 << 20
_NAME = re.compile(r"(?:\d{20}-)?(\d{20})\.parquet")


class Part(NamedTuple):
    """Parts never change, but a user may restore one, or move it away."""

    name: str
    size: int
    written: int


def name_of(number: int) -> str:
    return f"{number:020d}.parquet"


def merged_name(first: str, last: str) -> str:
    return f"{first[:20]}-{name_of(number_of(last))}"


def is_merged(name: str) -> bool:
    return name != name_of(number_of(name))


def number_of(name: str) -> int:
    """That of the last append in the part, or 0 for a file that taskmill did not name."""
    return int(found[1]) if (found := _NAME.fullmatch(name)) else 0


def last_number(tables: Iterable[Path]) -> int:
    return max((_last_in(names_in(table)) for table in tables), default=0)


def _last_in(names: list[str]) -> int:
    return next(filter(None, map(number_of, reversed(names))), 0)


def tables_in(folder: Path) -> list[Path]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name[0].islower() and entry.is_dir()]
        return [folder / name for name in sorted(names)]
    return []


def names_in(table: Path) -> list[str]:
    """In the order stored."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return sorted(name for name in os.listdir(table) if name.endswith(".parquet"))
    return []


def parts_in(table: Path) -> tuple[Part, ...]:
    return at_one_instant([table])[table]


def at_one_instant(tables: list[Path]) -> dict[Path, tuple[Part, ...]]:
    """The parts as they were at some instant of this call, though a writer goes on meanwhile.

    Tables that are listed one after another could show a rollout and lack the finding that was
    stored just before it. Parts are only added, so two listings that agree had no change between.
    """
    found = {table: names_in(table) for table in tables}
    end = max(map(_last_in, found.values()), default=0)
    while (again := {table: _names_until(table, end) for table in tables}) != found:
        found = again
    return {table: tuple(_part(table, name) for name in names) for table, names in found.items()}


def _names_until(table: Path, end: int) -> list[str]:
    names = names_in(table)
    return names if _last_in(names) <= end else [n for n in names if number_of(n) <= end]


def _part(table: Path, name: str) -> Part:
    try:
        status = os.stat(f"{table}/{name}")
    except OSError:  # whatever reads that part will name it
        return Part(name, 0, 0)
    return Part(name, status.st_size, status.st_mtime_ns)


def is_small(parts: Iterable[Part]) -> bool:
    """Whether a table is worth keeping in memory, since opening it costs more than its rows."""
    return sum(part.size for part in parts) <= _SMALL_BYTES
