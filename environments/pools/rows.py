"""Streams rows from JSON, JSONL, gzip, Parquet and Arrow files, whatever they are named."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...warehouse.inputs import BadPacking, TooLarge, chunks_of, opened, require_size, size_of
from ...warehouse.limits import MAX_BAD_ROWS, MAX_ROW_BYTES, MAX_ROWS_FILE_BYTES
from ...warehouse.records import BadRow
from .json_rows import Broken, decoded, json_rows, too_large
from .table_rows import STARTS, table_rows

__all__ = ["SUFFIXES", "Broken", "FileRows", "Keyed", "Rows", "read_rows"]

SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".traj")
_REMEDY = "Split it into several files."
_ROWS_KEPT = 4
_BLANK = "\ufeff\x00\x1a \t\n"

Rows = Iterable[tuple[str, Any]]  # each with its place. They can be gone through more than once


class Keyed(dict[str, Any]):
    """A row that its file holds under a key, which may be its only id."""

    def __init__(self, key: str, row: dict[str, Any]) -> None:
        super().__init__(row)
        self.key = key


class FileRows:
    """Only the first few are kept, which mostly tell the format. For more, it is read again."""

    def __init__(self, path: Path) -> None:
        self._path, self._rest = path, read_rows(path)
        self._kept: list[tuple[str, Any]] | None = []
        self._is_pipe = not path.is_file()

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        if self._kept is None:
            yield from read_rows(self._path)
            return
        yield from self._kept
        for row in self._rest:
            if self._kept is not None and (self._is_pipe or len(self._kept) < _ROWS_KEPT):
                self._kept.append(row)
            else:
                self._kept = None
            yield row


def read_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Each row with its place. What cannot be read is a `Broken`, and reading goes on after it."""
    with opened(path) as file:
        if (start := file.read(8)).startswith(STARTS):
            require_size(path, size_of(file), MAX_ROWS_FILE_BYTES, _REMEDY)
            yield from ((f"row {number}", row) for number, row in table_rows(path, start))
            return
        endings: list[tuple[str, Broken]] = []

        def sound_chunks() -> Iterator[bytes]:
            place = "the file"
            try:
                for chunk in chunks_of(file, path, MAX_ROWS_FILE_BYTES, _REMEDY, start):
                    yield chunk
                    place = "the end"
            except BadPacking as error:
                endings.append((place, Broken(error.reason)))

        for line, value in json_rows(sound_chunks()):
            yield from ((f"line {line}", row) for row in _unwrapped(value))
        yield from endings


def fault_of_list(path: Path) -> Broken | None:
    """For a file whose rows are the items of one list. If cut between two, they are all whole."""
    first = last = ""
    if not path.is_file():
        return None
    with opened(path) as file:
        try:
            for piece in decoded(chunks_of(file, path, MAX_ROW_BYTES)):
                first, last = first or piece.lstrip(_BLANK)[:1], piece.rstrip(_BLANK)[-1:] or last
        except TooLarge:
            return too_large()
        except BadPacking as error:
            return Broken(error.reason)
    is_open = first == "[" and last != "]"
    return Broken("The file is cut short: its list is not closed.") if is_open else None


def too_many_bad_rows(first: BadRow) -> TooLarge:
    return TooLarge(
        f"{first.file} has over {MAX_BAD_ROWS:,} bad rows, which is the limit. Mend them and "
        f"import it again. The first is {first.place}: {first.reason}"
    )


def _unwrapped(value: Any) -> list[Any]:
    """An object that only maps ids to rows stands for those rows."""
    inner = list(value.values()) if isinstance(value, dict) else []
    is_index = inner and all(isinstance(row, dict) for row in inner)
    return [Keyed(*item) for item in value.items()] if is_index else [value]
