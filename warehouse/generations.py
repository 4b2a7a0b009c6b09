"""Folders of tables to which parts are only ever added, so that a reader can trust a listing.

A reader lists a part and opens it later, so no part may go from a folder that somebody reads.
Compaction makes the next `generations/N/tables` instead, and the highest N is the current one. A
reader holds its generation with a shared lock, and appends are linked into the older ones for as
long as they are there. `tables` is a link to the current one, for people.

A `tables` that is a real folder, as in a copy that followed links, is the truth until the next
writer has made a generation of it. All changes here are made under the lock for appends.
"""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from .drafts import DRAFT
from .errors import Fault
from .layout import Layout, locked, point, publishing, sync
from .parts import is_merged, last_number, names_in, number_of, tables_in


class Hold:
    """The current tables. None of their parts goes until this is released or collected."""

    def __init__(self, layout: Layout) -> None:
        self._lock: int | None = None
        while True:
            self.tables = current(layout)
            with suppress(FileNotFoundError, NotADirectoryError):
                self._lock = os.open(self.tables, os.O_RDONLY)
                fcntl.flock(self._lock, fcntl.LOCK_SH)
            if current(layout) == self.tables:
                return
            self.release()

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    __del__ = release

    def __enter__(self) -> Path:
        return self.tables

    def __exit__(self, *_: object) -> None:
        self.release()


def current(layout: Layout) -> Path:
    """The folder of tables. Only the writer may read it without a `Hold`."""
    if _is_plain(layout) or not (found := every(layout)):
        return layout.tables
    return found[-1]


def every(layout: Layout) -> list[Path]:
    """Each generation's folder of tables, the oldest first."""
    with suppress(FileNotFoundError):
        numbers = sorted(int(name) for name in os.listdir(layout.generations) if name.isdecimal())
        return [layout.generations / str(number) / "tables" for number in numbers]
    return []


def older(layout: Layout) -> list[Path]:
    return [] if _is_plain(layout) else every(layout)[:-1]


def share(table: Path, others: list[Path]) -> None:
    """Link a current table's newest parts into older generations, also what a kill left out."""
    for other in others:
        _catch_up(table, other / table.name)


def _catch_up(table: Path, old: Path) -> None:
    newest = filter(number_of, reversed(names_in(table)))
    # It had every part when the merged ones took their places.
    lacking = takewhile(lambda name: not is_merged(name) and not (old / name).exists(), newest)
    for name in reversed(list(lacking)):
        old.mkdir(parents=True, exist_ok=True)
        _link(table / name, old / name)


def settle(layout: Layout) -> None:
    """For the writer: mend what a kill or a copy has left."""
    with locked(layout.clock, wait=True):
        for draft in layout.generations.glob(f"{DRAFT}*"):
            shutil.rmtree(draft, ignore_errors=True)
        if current(layout) == layout.tables and not _adopt(layout):
            return
        _share_all(layout)
        point(layout.tables, current(layout))


def advance(layout: Layout, merged: Mapping[Path, Collection[str]], draft: Path) -> None:
    """Make `draft`, whose `tables` holds merged parts, the current generation.

    `merged` has the names of the parts that those replace, for each of the current tables.
    """

    def left_out(folder: str, names: list[str]) -> set[str]:
        return {name for name in names if name.startswith(DRAFT)}.union(
            merged.get(Path(folder), ())
        )

    with locked(layout.clock, wait=True):
        _share_all(layout)
        tables = draft / "tables"
        shutil.copytree(
            current(layout), tables, ignore=left_out, copy_function=_link, dirs_exist_ok=True
        )
        # The old parts are deleted next, so all of this must outlast a power cut.
        for folder in (*tables_in(tables), tables, draft):
            sync(folder)
        draft.rename(_next(layout))
        sync(layout.generations)
        point(layout.tables, current(layout))


def retire(layout: Layout, tables: Path) -> None:
    """For the writer: delete an older generation, unless a reader holds it."""
    gone = layout.generations / f"{DRAFT}{tables.parent.name}"
    with locked(layout.clock, wait=True), _alone(tables) as is_free:
        if not is_free:
            return
        shutil.move(tables.parent, gone, _link)
    shutil.rmtree(gone, ignore_errors=True)


def drop_older(layout: Layout) -> None:
    """For the writer: delete every older generation, whoever reads it."""
    with locked(layout.clock, wait=True):
        for tables in older(layout):
            shutil.move(tables.parent, layout.generations / f"{DRAFT}{tables.parent.name}", _link)
    for gone in layout.generations.glob(f"{DRAFT}*"):
        shutil.rmtree(gone)


def _is_plain(layout: Layout) -> bool:
    try:
        return Path(os.readlink(layout.tables)).parent.parent.name != layout.generations.name
    except OSError:
        return layout.tables.is_dir() and not layout.tables.is_symlink()


def _adopt(layout: Layout) -> bool:
    """Make a generation of a plain `tables`. Its readers know it by that path, so they go first."""
    if layout.tables.is_symlink() and _is_plain(layout):
        return False  # the user keeps the tables on another disk
    if found := every(layout):
        if last_number(tables_in(found[-1])) > last_number(tables_in(layout.tables)):
            raise Fault(
                f"{found[-1]} has newer rows than {layout.tables}, which is usually a link to it. "
                f"Move away either {layout.tables} or {layout.generations}, and keep the other."
            )
    elif layout.tables.is_symlink():
        raise Fault(f"{layout.generations} is missing, and held all rows. Restore it.")
    layout.tables.mkdir(exist_ok=True)
    with _alone(layout.tables) as is_free:
        if not is_free:
            return False
        (generation := _next(layout)).mkdir(parents=True)
        try:
            layout.tables.rename(generation / "tables")
        except OSError:  # it is a mount, or lies in an image's layer
            generation.rmdir()
            return False
    return True


def _next(layout: Layout) -> Path:
    return layout.generations / str(max((int(t.parent.name) for t in every(layout)), default=0) + 1)


def _share_all(layout: Layout) -> None:
    if others := older(layout):
        for table in tables_in(current(layout)):
            share(table, others)


@contextmanager
def _alone(tables: Path) -> Iterator[bool]:
    """Whether nobody holds these tables. If so, nobody can until the block ends."""
    tables.mkdir(exist_ok=True)
    lock = os.open(tables, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(lock)


def _link(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links, and none for another user's files
        with publishing(Path(target)) as draft:
            shutil.copy2(source, draft)
