"""Writes values as Python source."""

from __future__ import annotations

import math
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from typing import Any


class Unwritable(Exception):
    """No self-contained source gives this value."""


class LiteralWriter:
    """Collects in `imports` the lines that the source it wrote depends on."""

    def __init__(self, max_items: float = 200) -> None:
        self._max_items = max_items
        self.imports: set[str] = set()

    def write(self, value: Any) -> str:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, complex, str, bytes, bytearray, range):
            return repr(value)
        if kind in (list, tuple, set, frozenset, dict):
            return self._collection(value)
        if kind in (datetime, time) and type(value.tzinfo) not in (type(None), timezone):
            naive = self.write(value.replace(tzinfo=None))
            return f"{naive[:-1]}, tzinfo={self.write(value.tzinfo)})"
        if kind in (date, datetime, time, timedelta, timezone):
            names = re.findall(r"datetime\.(\w+)", repr(value))
            self.imports.update(f"from datetime import {name}" for name in names)
            return re.sub(r"datetime\.(\w+)", r"\1", repr(value))
        if kind in (Decimal, Fraction):
            self.imports.add(f"from {kind.__module__} import {kind.__name__}")
            return repr(value)
        return self.write_other(value)

    def write_other(self, value: Any) -> str:
        raise Unwritable

    def _collection(self, value: Any) -> str:
        if len(value) > self._max_items:
            raise Unwritable
        if isinstance(value, dict):
            pairs = (f"{self.write(key)}: {self.write(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        items = [self.write(item) for item in value]
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        if isinstance(value, tuple):
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        braces = "{" + ", ".join(sorted(items)) + "}" if items else ""
        return f"frozenset({braces})" if isinstance(value, frozenset) else braces or "set()"


def import_block(imports: set[str]) -> str:
    """The lines in a fixed order, with names from one module on one line."""
    plain, names = [], {}
    for line in sorted(imports):
        head, found, tail = line.partition(" import ")
        if found:
            names.setdefault(head, set()).update(tail.split(", "))
        else:
            plain.append(line)
    merged = [f"{head} import {', '.join(sorted(tails))}" for head, tails in names.items()]
    return "\n".join(plain + merged)
