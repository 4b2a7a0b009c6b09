"""Parses JSON and TOML no deeper than later code, which recurses, can follow."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from .limits import MAX_NESTING

# tomllib needs memory by the square of a key's length.
_LONG_KEY = re.compile(
    r"""(?m)(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+)"""
    rf"{{{MAX_NESTING}}}"
)


class TooDeep(ValueError):
    def __str__(self) -> str:
        return f"it is nested more than {MAX_NESTING} levels deep, which is the limit"


def parse_json(text: str | bytes | bytearray) -> Any:
    """Raises ValueError."""
    return shallow(json.loads, text)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError."""
    if _LONG_KEY.search(text):
        raise TooDeep
    return shallow(tomllib.loads, text)


def shallow(parse: Callable[[Any], Any], text: Any) -> Any:
    try:
        value = parse(text)
    except RecursionError:
        raise TooDeep from None
    if is_too_deep(value):
        raise TooDeep
    return value


def is_too_deep(value: Any) -> bool:
    level = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        if not (level := [x for items in inner for x in items if isinstance(x, (dict, list))]):
            return False
    return True
