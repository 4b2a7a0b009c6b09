"""Streams JSON values that follow one another: in an array, on lines of their own or spread out."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ...warehouse.limits import MAX_ROW_BYTES, in_units
from ...warehouse.nesting import TooDeep, is_too_deep

# EvalPlus's extra inputs are an answer key, which hardening is measured against.
NEVER_READ = ("plus_input", "plus")

# An array's brackets are passed over, so that one bad row spoils no other.
_GAP = re.compile(r"[\s,\[\]\ufeff\x00\x1a\x1e]*")
_FIRST_KEY = re.compile(r'\{\s*"\w{1,100}"')
_UNDECODED = re.compile("[\udc80-\udcff]")
# More than a word such as `-Infinity`, an indent, or what marks the start of a row.
_MARGIN = 512
_KEPT_OF_A_BROKEN_ROW = 1 << 20


@dataclass(frozen=True)
class Broken:
    reason: str
    text: str = ""  # its start


def too_large(text: str = "") -> Broken:
    return Broken(
        f"It is over {in_units(MAX_ROW_BYTES)}, which is the limit for a row. Shorten it, or if it "
        "holds many rows, save them as JSONL.",
        text,
    )


def too_deep(text: str = "") -> Broken:
    return Broken(f"{str(TooDeep()).capitalize()}. Flatten it.", text)


def json_rows(chunks: Iterable[bytes]) -> Iterator[tuple[int, Any]]:
    """Each with its line. What cannot be read is a `Broken`, and reading goes on after it."""
    window = _Window(decoded(chunks))
    while window.find_row():
        yield window.line, window.take_row()


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    chunks, start = iter(chunks), b""
    while len(start) < 4 and (chunk := next(chunks, b"")):
        start += chunk
    encoding = json.detect_encoding(start)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    # Inside a JSON string a line end is always escaped, so those that change are between rows.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    yield from map(decoder.decode, chain([start], chunks))
    yield decoder.decode(b"", final=True)


def _without_answers(row: dict[str, Any]) -> dict[str, Any]:
    for name in NEVER_READ:
        row.pop(name, None)
    return row


_DECODER = json.JSONDecoder(strict=False, object_hook=_without_answers)


class _Window:
    """The text from just before the current row to as far as has been read."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._is_last = pieces, False
        self._text, self._at, self.line = "", 0, 1

    def find_row(self) -> bool:
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move(gap.end() if gap else self._at)
            if self._is_last or self._at + _MARGIN < len(self._text):
                return self._at < len(self._text)
            self._add([self._read()])

    def take_row(self) -> Any:
        while True:
            text, at = self._text, self._at
            try:
                value, end = _DECODER.raw_decode(text, at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos + _MARGIN > len(text)
                if self._is_last or not is_cut:
                    said = error.msg.removesuffix(" at")
                    return Broken(f"It is not valid JSON: {said}.", self._pass_over())
            except RecursionError:
                return too_deep(self._pass_over())
            except ValueError:
                return Broken("It has a number with thousands of digits.", self._pass_over())
            else:
                # A number may go on in the next piece.
                if self._is_last or isinstance(value, dict | str) or end + _MARGIN < len(text):
                    self._move(end)
                    return _checked(value, text, at, end)
            start = text[at : at + _KEPT_OF_A_BROKEN_ROW]
            if not self._widen():
                return too_large(start)

    def _widen(self) -> bool:
        """To where the row may end. If it is too large, it is passed over and never parsed."""
        marks, had = self._marks(), len(self._text) - self._at
        pieces, size, tail = list[str](), had, self._text[-_MARGIN:]
        if had > MAX_ROW_BYTES:
            self._pass_over()
            return False
        # A broken row may have run into the next, or the next may begin as no other does.
        may_end = had < _KEPT_OF_A_BROKEN_ROW
        while not (self._is_last or size > MAX_ROW_BYTES or (may_end and size >= 2 * had)):
            pieces.append(piece := self._read())
            may_end = may_end or _next_row(tail + piece, 0, marks) is not None
            size, tail = size + len(piece), (tail + piece)[-_MARGIN:]
        if may_end or size <= MAX_ROW_BYTES:
            self._add(pieces)
            return True
        self.line += self._text.count("\n", self._at) + sum(piece.count("\n") for piece in pieces)
        self.line -= tail.count("\n")
        self._text, self._at = tail, 0
        pieces.clear()
        self._pass_over(marks)
        return False

    def _marks(self) -> list[re.Pattern[str]]:
        """Of the next row: a line that starts like this one, or an object with its first key."""
        indent = self._text[max(self._at - _MARGIN // 2, 0) : self._at].rpartition("\n")[2]
        marks = [rf"\n{indent if indent.isspace() else ''}\ufeff?(?=\{{)"]
        if key := _FIRST_KEY.match(self._text, self._at, self._at + _MARGIN // 2):
            marks.append(rf"\}}\s*,\s*(?={re.escape(key[0])})")
        return list(map(re.compile, marks))

    def _pass_over(self, marks: list[re.Pattern[str]] | None = None) -> str:
        """Moves to the next row, and returns the start of what lay before it."""
        marks, kept = marks or self._marks(), ""
        while True:
            found = _next_row(self._text, self._at, marks)
            last = max(len(self._text) - _MARGIN * (not self._is_last), self._at)
            end = last if found is None else found
            kept += self._text[self._at : min(end, self._at + _KEPT_OF_A_BROKEN_ROW - len(kept))]
            self._move(end)
            if found is None and not self._is_last:
                self._add([self._read()])
                continue
            # Each of the parser's errors counts the lines of all the text before it.
            if self._at > len(self._text) // 64:
                self._add([])
            return kept

    def _read(self) -> str:
        piece = next(self._pieces, None)
        self._is_last = piece is None
        return piece or ""

    def _add(self, pieces: list[str]) -> None:
        start = max(self._at - _MARGIN, 0)
        self._text, self._at = "".join([self._text[start:], *pieces]), self._at - start

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to


def _next_row(text: str, at: int, marks: list[re.Pattern[str]]) -> int | None:
    """One pattern for both would be several times slower."""
    end = None
    for mark in marks:
        if found := mark.search(text, at, len(text) if end is None else end + _MARGIN):
            end = min(found.end(), end or found.end())
    return end


def _checked(value: Any, text: str, at: int, end: int) -> Any:
    if end - at > MAX_ROW_BYTES:
        return too_large(text[at : at + _KEPT_OF_A_BROKEN_ROW])
    if not text.isascii() and _UNDECODED.search(text, at, end):
        return Broken("It is not UTF-8. Save the file as UTF-8.", text[at:end])
    return too_deep(text[at:end]) if is_too_deep(value) else value
