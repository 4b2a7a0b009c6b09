"""Prints a query's result as a table, CSV, JSON or Parquet."""

import itertools
import json
import math
import re
import shutil
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from ..environments.leftovers import temporary_folder
from ..warehouse.errors import BadInput
from ..warehouse.user_queries import Query
from .terminal import harmless

_MAX_TABLE_ROWS = 1000
_MAX_CELL_CHARACTERS = 80
_NUMBERS = (int, float, Decimal)
_PLAIN = re.compile(r"[\w'][\w .:/+=@'-]*")
# Where a spreadsheet would begin a formula. One that splits at semicolons or tabs does not see our
# quotes, so for it a cell also begins after those and after a line break.
_FORMULA = re.compile(
    r'^(?=\t)|(?:^|(?<=[;\t\n]))(?=(?:[^\S\t\n]|["\ufeff])*[-+=@\uff0b\uff0d\uff1d\uff20])'
)


def print_result(query: Query, format: str) -> None:
    if format == "parquet":
        return _parquet(query)
    writers = {"table": _table, "csv": _csv, "json": _json}
    return writers[format](*query.rows())


def _table(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    shown = list(itertools.islice(rows, _MAX_TABLE_ROWS))
    if columns == ["explain_key", "explain_value"]:
        columns, shown = columns[1:], [row[1:] for row in shown]
    whole = len(shown) * len(columns) == 1  # one value, such as a statement, is shown in full
    if whole and isinstance(shown[0][0], str):
        print(harmless(shown[0][0]))
        return
    texts = [[_cell(value) for value in row] for row in [columns, *shown]]
    widths = [max(cell_len(row[i]) for row in texts) for i in range(len(columns))]
    numeric = [any(type(row[i]) in _NUMBERS for row in shown) for i in range(len(columns))]
    texts.insert(1, ["-" * width for width in widths])
    for row in texts:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = zip(row, gaps, numeric, strict=True)
        print("  ".join(gap + text if right else text + gap for text, gap, right in cells).rstrip())
    if next(rows, None) is not None:
        print(f"Only the first {_MAX_TABLE_ROWS} rows. --format csv gives all.", file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    text = "NULL" if value is None else _text(value)
    text = harmless(text).replace("\n", "\\n").replace("\t", "\\t")
    return text if len(text) <= _MAX_CELL_CHARACTERS else text[: _MAX_CELL_CHARACTERS - 1] + "…"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(_for_json(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _csv(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    # The first row is fetched before the header is written, so that a failed query prints nothing.
    every = itertools.chain([columns, *itertools.islice(rows, 1)], rows)
    # Readers skip an empty line.
    sys.stdout.writelines((",".join(map(_csv_cell, row)) or '""') + "\n" for row in every)


def _csv_cell(value: Any) -> str:
    """Python's writer would not tell NULL from empty text, or quote a cell for a `;` in it."""
    if value is None:
        return ""
    if type(value) is str:
        return value if _PLAIN.fullmatch(value) else _csv_text(value)
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) in _NUMBERS and math.isfinite(value):
        return str(value)
    return _csv_text(_text(value))


def _csv_text(text: str) -> str:
    text = _FORMULA.sub("'", harmless(text))
    return text if _PLAIN.fullmatch(text) else '"' + text.replace('"', '""') + '"'


def _json(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    if len(set(columns)) < len(columns):
        raise BadInput(
            "Two columns have the same name, which JSON cannot hold. Rename one with AS."
        )
    opening = "["
    for row in rows:
        print(
            opening,
            json.dumps(dict(zip(columns, map(_for_json, row), strict=True))),
            sep="\n",
            end="",
        )
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else _text(value)


def _parquet(query: Query) -> None:
    if sys.stdout.isatty():
        raise BadInput("Parquet is not text. Redirect the output, as in `> result.parquet`.")
    with temporary_folder() as folder:
        path = Path(folder, "result.parquet")
        query.write_parquet(path)
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
