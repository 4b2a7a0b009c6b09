"""Takes fields out of a row, in the forms in which tools and people save them."""

import ast
import json
from contextlib import suppress
from typing import Any


class Unreadable(Exception):
    """A row is not what its format asks for. The message says how."""


def text(row: dict[str, Any], *names: str, required: bool = True) -> str:
    """The first of these fields that is not empty."""
    for name in names:
        value = row.get(name)
        if isinstance(value, int) and not isinstance(value, bool) and name.endswith("_id"):
            value = str(value)
        if isinstance(value, str) and value.strip():
            return value
        if (
            value == value and value is not None and not isinstance(value, str)
        ):  # NaN is pandas' None
            raise Unreadable(f"Its `{name}` is {_shown(value)}, and should be text.")
    if required:
        raise Unreadable(f"Its `{names[0]}` is missing or empty.")
    return ""


def texts(row: dict[str, Any], name: str) -> tuple[str, ...]:
    """A list, which may have been saved as JSON or by Python's `repr`."""
    value = row.get(name)
    if value is None or value != value or value == "":
        return ()
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            value = parse(value) if isinstance(value, str) else value
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise Unreadable(f"Its `{name}` is {_shown(value)}, and should be a list of texts.")
    return tuple(value)


def unix(value: str) -> str:
    return value.replace("\r\n", "\n")


def _shown(value: Any) -> str:
    return repr(value)[:60]
