"""A training log's text as rows, and its cells as numbers, however they were saved."""

import ast
import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..warehouse.errors import BadInput
from ..warehouse.nesting import TooDeep, parse_json, shallow

Row = tuple[str, dict[str, Any]]  # its place, such as "line 3", and its cells that are not blank
Lines = list[tuple[int, list[str]]]  # each line's number and cells

_OBJECT = r"""\{['"].*\}"""
_BLANK = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "null", "none", "no log"}
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12}
_HEADER_WITHIN = 30  # rows


def read_rows(text: str, is_axis: Callable[[str], bool]) -> list[Row]:
    is_json = re.match(r"""\s*(\{\s*["'}]|\[\s*[\[{\]])""", text)
    lines = [] if is_json else _table_lines(text, is_axis)
    if not lines and not is_json and not re.search(_OBJECT, text):
        raise BadInput(
            "it has no header with a column of tokens or steps and another of losses. "
            "Name the first with --tokens-column or --step-column."
        )
    found = _table(lines) if lines else _objects(text)
    rows = [(place, {k: v for k, v in row.items() if not _is_blank(v)}) for place, row in found]
    return [(place, row) for place, row in rows if row]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANK)


def _objects(text: str) -> Iterator[Row]:
    try:
        whole = parse_json(text)
    except TooDeep as error:
        raise BadInput(f"{error}. Flatten it.") from None
    except ValueError:
        yield from _lines(text)
        return
    items = whole.get("log_history", [whole]) if isinstance(whole, dict) else whole
    for number, item in enumerate(items if isinstance(items, list) else [items], 1):
        if isinstance(item, list) and len(item) == 3:  # as TensorBoard saves a scalar
            item = dict(zip(("Wall time", "Step", "Value"), item, strict=True))
        if not isinstance(item, dict):
            raise BadInput(f"entry {number}: this is not an object with named values.")
        yield f"entry {number}", dict(_flat(item))


def _lines(text: str) -> Iterator[Row]:
    """JSONL, or what a trainer printed: Python's dictionaries among other lines."""
    lines, is_json = text.rstrip().split("\n"), bool(re.match(r'\s*(\{\s*"|\[\s*[\[{])', text))
    for number, line in enumerate(lines, 1):
        if not (found := re.search(r"\S.*" if is_json else _OBJECT, line)):
            continue
        try:
            item = parse_json(found[0]) if is_json else _printed(found[0])
        except TooDeep as error:
            raise BadInput(f"line {number}: {error}. Mend or remove the line.") from None
        except (ValueError, SyntaxError, TypeError, MemoryError):
            # A run that is still writing, or was killed, leaves half a line.
            is_half = line.startswith("{") and line.count("{") > line.count("}")
            if not is_json or (1 < number == len(lines) and is_half):
                continue
            item = None
        if isinstance(item, dict):
            yield f"line {number}", dict(_flat(item))
        elif is_json:
            raise BadInput(f"line {number}: this is not a JSON object. Mend or remove the line.")


def _printed(text: str) -> Any:
    if text.startswith('{"'):
        return parse_json(text)
    return shallow(ast.literal_eval, re.sub(r"(?<=: )(nan|inf)\b", r"'\1'", text))


def _flat(item: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def _table_lines(text: str, is_axis: Callable[[str], bool]) -> Lines:
    """From the header on, which is the widest early row that names a count of tokens or steps."""
    best: tuple[int, Lines] = (0, [])
    for separator in "\t;|,":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            continue
        lines = [(n, cells) for n, cells in lines if any(cells) and not re.match("# ", cells[0])]
        for at, (_, cells) in enumerate(lines[:_HEADER_WITHIN]):
            width = sum(map(bool, cells))
            if width > max(1, best[0]) and any(map(is_axis, cells)):
                best = (width, lines[at:])
    return best[1]


def _table(lines: Lines) -> Iterator[Row]:
    (_, header), *body = lines
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise BadInput(f"two columns are called {twice!r}. Give each its own name.")
    for number, cells in body:
        if any(cells[len(header) :]):
            raise BadInput(
                f"line {number}: it has {len(cells)} cells, and the header {len(header)}. "
                "A number with a comma needs quotes, or semicolons between the cells."
            )
        if cells != header:
            yield f"line {number}", {k: v for k, v in zip(header, cells, strict=False) if k}


def decimal_mark(losses: Iterable[Any]) -> str:
    """No loss is in the thousands, so a comma in one is the file's decimal mark."""
    return "," if any(isinstance(v, str) and re.search(r"\d,\d+$", v) for v in losses) else "."


def loss_in(cell: Any) -> float:
    """Raises ValueError."""
    return float(str(cell).replace(",", ".").replace("\u2212", "-"))


def count_in(cell: Any, mark: str) -> float:
    """Such as 1500000, 1,500,000, 1.500.000, 1 500 000, 1,5E+06 or 1.5M. Raises ValueError."""
    text = re.sub(r"[\s'\u2019]", "", str(cell)).lower()
    scale = _SCALES.get(text[-1:], 1)
    text = text[:-1] if scale > 1 else text
    if isinstance(cell, str):
        for separator, other in (",.", ".,"):
            group = re.escape(separator)
            grouped = re.fullmatch(
                rf"[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}([{other}]\d+)?", text
            )
            if grouped and (separator != mark or grouped[1] or grouped[2]):
                text = text.replace(separator, "")
                break
    if not 0 <= (count := float(text.replace(",", ".")) * scale) < math.inf:
        raise ValueError
    return count
