"""What is notable about a value. A trait that no test's input has may be ruled out by the code."""

import itertools
from collections.abc import Iterator
from typing import Any

SEQUENCES = (list, tuple)
COLLECTIONS = (list, tuple, set, frozenset)
SIZED = (*COLLECTIONS, dict, str, bytes)
ITEM = "item "


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def in_order(items: Any) -> bool:
    try:
        return all(a <= b for a, b in itertools.pairwise(items))
    except TypeError:
        return False


def leaves(value: Any) -> Iterator[Any]:
    """All in it that is no container, in an order that no hash seed changes."""
    if isinstance(value, (*COLLECTIONS, dict)):
        parts = value.items() if isinstance(value, dict) else value
        for part in sorted(parts, key=repr) if isinstance(value, set | frozenset) else parts:
            yield from leaves(part)
    else:
        yield value


def traits(value: Any) -> set[str]:
    """Those that a precondition might well exclude. An item's stand behind `ITEM`."""
    found = {type(value).__name__}
    if is_number(value) and value <= 0:
        found.add("negative" if value else "zero")
    if isinstance(value, SIZED):
        found.add(f"length {len(value)}" if value else "empty")
    if isinstance(value, str):
        found.update(map(_class_of, set(value)))
        found.update(["padded"] * (value != value.strip()))
    elif isinstance(value, dict):
        found.update(f"{ITEM}key {t}" for key in value for t in traits(key))
        found.update(ITEM + t for item in value.values() for t in traits(item))
    elif isinstance(value, COLLECTIONS):
        found.update(ITEM + t for item in value for t in traits(item))
        tests = {
            "repeats": len(set(map(repr, value))) < len(value),
            "unsorted": isinstance(value, SEQUENCES) and not in_order(value),
            "ragged": len({len(item) for item in value if isinstance(item, SEQUENCES)}) > 1,
            "mixed": len({"number" if is_number(item) else type(item) for item in value}) > 1,
        }
        found.update(name for name, holds in tests.items() if holds)
    return found


def _class_of(sign: str) -> str:
    if not sign.isascii():
        return "non-ASCII"
    if sign.isalnum():
        return "digit" if sign.isdigit() else "capital" if sign.isupper() else "letter"
    return "space" if sign == " " else "line break" if sign.isspace() else f"sign {sign}"


def relations(one: Any, other: Any) -> set[str]:
    """The same for two arguments of one call."""
    if is_number(one) and is_number(other):
        return {"less"} if one < other else {"greater"} if one > other else set()
    if isinstance(one, SIZED) and isinstance(other, SIZED):
        return {"unequal lengths"} if len(one) != len(other) else set()
    number, sized = (one, other) if type(one) is int else (other, one)
    if type(number) is not int or not isinstance(sized, SIZED):
        return set()
    return {
        "below the length"
        if number < len(sized)
        else "past the length"
        if number > len(sized)
        else "the length"
    }


def shades(value: Any) -> set[str]:
    """Finer traits, which tell inputs apart and say nothing about their validity."""
    return set(_shades(value))


def _shades(value: Any) -> Iterator[str]:
    if isinstance(value, bool) or value is None:
        yield repr(value)
    elif type(value) is int:
        yield str(value) if -1 <= value <= 4 else f"{min(len(str(abs(value))), 5)} digits"
        yield "odd" if value % 2 else "even"
        yield from ["a power of two"] * (value > 4 and value.bit_count() == 1)
        yield from ["with a 0"] * (value > 9 and "0" in str(value))
    elif isinstance(value, (*SEQUENCES, str)) and value:
        size = len(value)
        yield f"size {size}" if size < 4 else "long" if size > 9 else f"parity {size % 2}"
        yield from ["very long"] * (size > 30)
        if size > 1:
            yield from ["all alike"] * all(item == value[0] for item in value)
            yield from ["mirrored"] * (value == value[::-1])
            yield from ["a run"] * any(a == b for a, b in itertools.pairwise(value))
            yield from ["ascending"] * in_order(value) + ["descending"] * in_order(value[::-1])
        if isinstance(value, str):
            yield from (f"starts with {_class_of(value[0])}", f"ends in {_class_of(value[-1])}")
            yield f"{min(len(value.split()), 3)} words"
            yield from ["two spaces"] * ("  " in value)
        elif all(map(is_number, value)):
            yield from ["all negative"] * (max(value) < 0) + ["starts at 0"] * (value[0] == 0)
            yield f"{min(sum(item % 2 == 0 for item in value), 2)} even"
            yield f"{min(sum(item % 2 == 1 for item in value), 2)} odd"
        else:
            yield from (ITEM + shade for item in value[:4] for shade in _shades(item))


def magnitudes(value: Any) -> tuple[float, int]:
    """Its largest number, and its greatest length."""
    if is_number(value):
        return abs(value), 0
    if not isinstance(value, SIZED):
        return 0, 0
    items = (*value, *value.values()) if isinstance(value, dict) else value
    inner = [] if isinstance(value, str | bytes) else list(map(magnitudes, items))
    return max((n for n, _ in inner), default=0), max([len(value), *(size for _, size in inner)])
