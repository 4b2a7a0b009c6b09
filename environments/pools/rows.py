"""Reads rows from JSON, JSONL, gzip, Parquet and Arrow files, whatever they are named."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...warehouse.errors import BadInput

SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".traj")
MAX_TEXT_BYTES = 4 << 30

# EvalPlus's extra inputs are an answer key, which hardening is measured against.
_NEVER_READ = ("plus_input", "plus")
_GAP = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(
    strict=False, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in _NEVER_READ}
)

Rows = Iterator[tuple[str, Any]]


@dataclass(frozen=True)
class Broken:
    reason: str
    text: str = ""


class Keyed(dict[str, Any]):
    """A row that its file holds under a key, which may be its only id."""

    def __init__(self, key: str, row: dict[str, Any]) -> None:
        super().__init__(row)
        self.key = key


def read_rows(path: Path) -> Rows:
    """Each row with its place. What cannot be read is a `Broken`, and reading goes on after it."""
    try:
        with path.open("rb") as file:
            start = file.peek(8)[:8]
            if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
                yield from _table_rows(path, start)
                return
            data, cut = (
                _gunzip(file)
                if start.startswith(b"\x1f\x8b")
                else (file.read(MAX_TEXT_BYTES + 1), None)
            )
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise BadInput(
            f"{path} holds over {MAX_TEXT_BYTES >> 30} GB of text. Split it, or use Parquet."
        )
    yield from _json_rows(_text(data))
    if cut:
        yield "the end", Broken(f"The gzip data is damaged or cut short ({cut}).")


def _gunzip(file: Any) -> tuple[bytes, str | None]:
    data = bytearray()
    try:
        with gzip.open(file) as packed:
            while len(data) <= MAX_TEXT_BYTES and (chunk := packed.read1(1 << 20)):
                data += chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        return bytes(data), str(error)
    return bytes(data), None


def _text(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        text = data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    else:
        text = data.decode(encoding, "replace")
    # Inside a JSON string a line end is always escaped, so these are all between rows.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_rows(text: str) -> Rows:
    """Values that follow one another, whether in an array, on lines of their own or spread out."""
    at, line, counted = 0, 1, 0
    while (at := _skip(text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            end = _next_row(text, at)
            said = getattr(error, "msg", "it is nested too deeply, or has a huge number")
            value = Broken(f"It is not valid JSON: {said.removesuffix(' at')}.", text[at:end])
        else:
            if _UNDECODED.search(text, at, end):
                value = Broken("It is not UTF-8. Save the file as UTF-8.", text[at:end])
        yield from ((f"line {line}", row) for row in _unwrapped(value))
        at = end


def _next_row(text: str, at: int) -> int:
    """After a broken one: the next line that starts like it, or the next object with its key."""
    indent = text[text.rfind("\n", 0, at) + 1 : at]
    starts = [rf"\n{indent if indent.isspace() else ''}\ufeff?(?=\{{)"]
    if key := re.compile(r'\{\s*"\w+"').match(text, at):
        starts.append(rf"\}}\s*,\s*(?={re.escape(key[0])})")
    following = re.compile("|".join(starts)).search(text, at)
    return following.end() if following else len(text)


def _skip(text: str, at: int) -> int:
    """To the next row. An array's brackets are passed over, so that one bad row spoils no other."""
    while True:
        gap = _GAP.match(text, at)
        at = gap.end() if gap else at
        if not text.startswith(("[", "]"), at):
            return at
        at += 1


def _unwrapped(value: Any) -> list[Any]:
    """An object that only maps ids to rows stands for those rows."""
    inner = list(value.values()) if isinstance(value, dict) else []
    is_index = inner and all(isinstance(row, dict) for row in inner)
    return [Keyed(*item) for item in value.items()] if is_index else [value]


def _table_rows(path: Path, start: bytes) -> Rows:
    number = 0
    try:
        if start.startswith(b"PAR1"):
            file = pq.ParquetFile(path)
            columns = [name for name in file.schema_arrow.names if name not in _NEVER_READ]
            batches = file.iter_batches(256, columns=columns)
        elif start.startswith(b"ARROW1"):
            batches = pa.ipc.open_file(pa.memory_map(str(path))).read_all().to_batches(256)
        else:
            batches = pa.ipc.open_stream(pa.memory_map(str(path)))
        for batch in batches:
            for row in batch.select(
                [n for n in batch.schema.names if n not in _NEVER_READ]
            ).to_pylist():
                number += 1
                yield f"row {number}", row
    except (pa.ArrowException, OSError, ValueError) as error:
        yield f"row {number + 1}", Broken(f"The file is damaged from here on ({error}).")
