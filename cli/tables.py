"""Prints a query's result as a table, CSV, JSON or Parquet."""

import csv
import itertools
import json
import math
import shutil
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
from rich.cells import cell_len

from ..warehouse.errors import BadInput
from .terminal import harmless

_MAX_TABLE_ROWS = 1000
_MAX_CELL_CHARACTERS = 80


def print_result(relation: duckdb.DuckDBPyRelation, format: str) -> None:
    if format == "parquet":
        return _parquet(relation)
    # Cast by DuckDB, which would otherwise need a time zone package to make Python values.
    cells = ", ".join(
        f"#{number}::varchar" if "TIME ZONE" in str(kind) else f"#{number}"
        for number, kind in enumerate(relation.types, 1)
    )
    writers = {"table": _table, "csv": _csv, "json": _json}
    return writers[format](relation.columns, iter(relation.select(cells).iter_rows()))


def _table(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    shown = list(itertools.islice(rows, _MAX_TABLE_ROWS))
    whole = len(shown) * len(columns) == 1  # one value, such as a statement, is shown in full
    if whole and isinstance(shown[0][0], str):
        print(harmless(shown[0][0]))
        return
    texts = [[_cell(value) for value in row] for row in [columns, *shown]]
    widths = [max(cell_len(row[i]) for row in texts) for i in range(len(columns))]
    numeric = [any(_is_number(row[i]) for row in shown) for i in range(len(columns))]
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


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    return json.dumps(_for_json(value)) if isinstance(value, list | dict | bool) else str(value)


def _csv(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    def cell(value: Any) -> Any:
        if value is None or _is_number(value):
            return value
        text = harmless(_text(value)) if sys.stdout.isatty() else _text(value)
        # A spreadsheet would run such a cell as a formula.
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    writer = csv.writer(sys.stdout)
    writer.writerows(map(cell, row) for row in itertools.chain([columns], rows))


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
    return value if value is None or isinstance(value, int | str) else str(value)


def _parquet(relation: duckdb.DuckDBPyRelation) -> None:
    if sys.stdout.isatty():
        raise BadInput("Parquet is not text. Redirect the output, as in `> result.parquet`.")
    with tempfile.TemporaryDirectory(prefix="taskmill-") as folder:
        path = Path(folder, "result.parquet")
        relation.write_parquet(str(path), compression="zstd")
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
