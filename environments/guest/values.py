"""Plain data: values that can leave the sandbox as JSON and be compared outside it.

Encoding goes through the built-in types' own methods, so a subclass's `__eq__` has no say.
"""

from __future__ import annotations

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

_MAX_NODES = 5000
_MAX_TEXT = 100_000
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MOMENTS: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}


class NotPlain(Exception):
    """The value is of another type, or too large."""


def encode(value: object) -> Any:
    try:
        return _encode(value, [_MAX_NODES])
    except RecursionError:
        raise NotPlain from None


def _encode(value: Any, budget: list[int]) -> Any:
    budget[0] -= 1
    kind = type(value)
    if budget[0] < 0 or (issubclass(kind, (str, bytes, bytearray)) and len(value) > _MAX_TEXT):
        raise NotPlain
    if value is None or kind is bool:
        return value
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, int):
        if int.bit_length(value) > 10_000:
            raise NotPlain
        return int.__int__(value)
    if issubclass(kind, float):
        return {"float": float.__repr__(value)}
    if kind in (bytes, bytearray):
        return {"bytes": value.hex()}
    if kind in (complex, Decimal, Fraction):
        return {kind.__name__: str(value)}
    if issubclass(kind, timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if issubclass(kind, dict):
        return {"dict": [[_encode(k, budget), _encode(v, budget)] for k, v in dict.items(value)]}
    for name, base in _MOMENTS.items():
        if issubclass(kind, base):
            return {name: base.isoformat(value)}
    for name, base in _COLLECTIONS.items():
        if issubclass(kind, base):
            items = [_encode(item, budget) for item in base.__iter__(value)]
            return {name: sorted(items, key=repr) if name.endswith("set") else items}
    raise NotPlain


def decode(data: Any) -> Any:
    """The value that `encode` was given. Anything that it cannot have written is NotPlain."""
    try:
        return _decode(data)
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, RecursionError):
        raise NotPlain from None


def _decode(data: Any) -> Any:
    if data is None or isinstance(data, (bool, int, str)):
        return data
    ((tag, content),) = data.items()
    if tag == "dict":
        return {_decode(key): _decode(value) for key, value in content}
    if tag == "timedelta":
        return timedelta(*content)
    if tag == "Fraction":  # its own parser would expand an exponent of any size
        return Fraction(*map(int, content.split("/")))
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](map(_decode, content))
    if tag in _MOMENTS:
        return _MOMENTS[tag].fromisoformat(content)
    parse = {"float": float, "complex": complex, "Decimal": Decimal, "bytes": bytes.fromhex}[tag]
    value = parse(content)
    if isinstance(value, Decimal) and value.is_snan():  # raises when compared
        raise ValueError(content)
    return value
