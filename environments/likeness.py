"""When two results are the same but for a form that no statement promises."""

import cmath
from typing import Any

TOLERANCE = 1e-6  # relative
_NEAR_ZERO = 1e-9
_SEQUENCES, _SETS = (list, tuple), (set, frozenset)


def alike(one: Any, other: Any, tolerance: float = TOLERANCE, any_order: bool = False) -> bool:
    """A list is like a tuple, False is like None, and a float is like its neighbours."""

    def same(a: Any, b: Any) -> bool:
        return alike(a, b, tolerance, any_order)

    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, _SEQUENCES + _SETS) and isinstance(other, _SEQUENCES + _SETS):
        orders = [list] * (isinstance(one, _SEQUENCES) and isinstance(other, _SEQUENCES))
        orders += [_sorted] * (any_order or not orders)
        return len(one) == len(other) and any(all(map(same, o(one), o(other))) for o in orders)
    if isinstance(one, float | int | complex) and isinstance(other, float | int | complex):
        is_exact = isinstance(one, int) and isinstance(other, int)
        try:
            return not is_exact and cmath.isclose(one, other, rel_tol=tolerance, abs_tol=_NEAR_ZERO)
        except OverflowError:
            return False
    return all(value is None or value is False for value in (one, other))


def _sorted(items: Any) -> list[Any]:
    return sorted(items, key=_sort_key)


def _sort_key(value: Any) -> str:
    """The same for values that are alike in any order, as far as a key can be."""
    if isinstance(value, _SEQUENCES + _SETS):
        return f"[{', '.join(sorted(map(_sort_key, value)))}]"
    is_small_number = isinstance(value, float | int) and abs(value) < 1e15
    return repr(float(value) if is_small_number else value)
