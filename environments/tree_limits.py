"""Refuses a tree that is too large to hold or unsafe to write, before its files are read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..warehouse.errors import Fault
from ..warehouse.limits import MAX_TREE_BYTES, MAX_TREE_DEPTH, MAX_TREE_FILES, in_units
from .trees import File, read_tree

_NAME_BYTES = 255  # as Linux's file systems take


class BadTree(Fault):
    """Callers that know whose doing it is say so."""


class Tally:
    def __init__(self, most: int = MAX_TREE_BYTES) -> None:
        self._most, self._files, self._size = most, 0, 0

    def add(self, path: str, size: int) -> None:
        self._files, self._size, names = self._files + 1, self._size + size, path.split("/")
        if path.startswith("/") or ".." in names:
            raise BadTree(f"it has a path that leaves it: {path[:200]}")
        if len(names) > MAX_TREE_DEPTH + 1:
            raise BadTree(f"a file lies more than {MAX_TREE_DEPTH} folders deep")
        if "\0" in path or max(map(len, os.fsencode(path).split(b"/"))) > _NAME_BYTES:
            raise BadTree(f"no file can be called {path[:80]!r}")
        if self._files > MAX_TREE_FILES:
            raise BadTree(f"it has more than {MAX_TREE_FILES:,} files")
        if self._size > self._most:
            raise BadTree(f"its files take more than {in_units(self._most)}")


def read_within(root: Path, paths: Iterable[str], most: int = MAX_TREE_BYTES) -> dict[str, File]:
    """As `read_tree`. Raises BadTree."""
    tally, found = Tally(most), []
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            tally.add(path, os.lstat(os.path.join(root, path)).st_size)
            found.append(path)
    return read_tree(root, found)


def paths_below(root: Path, folder: str = "") -> Iterator[str]:
    """Files and links, each beginning with `folder`. Raises BadTree before it goes too deep."""
    Tally().add(folder, 0)
    with os.scandir(root / folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from paths_below(root, f"{folder}{entry.name}/")
            else:
                yield folder + entry.name
