"""Remembers the arguments that a function is called with, to tell later whether they are new."""

from __future__ import annotations

import contextlib
import re
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

_MAX_DEPTH = 8

_known: set[str] = set()
_learning = False


def learn(on: bool) -> None:
    global _learning
    _learning = on


def are_known(arguments: dict[str, Any]) -> bool:
    state = describe(arguments)
    if _learning and arguments:
        _known.add(state)
    return state in _known


def describe(value: Any) -> str:
    """A value's state, read without running its own Python code or using up an iterator."""
    numbers: dict[int, int] = {}
    alive = []  # so that no id is used twice

    def visit(item: Any, depth: int) -> str:
        kind = type(item)
        if kind in (str, bytes, int, float, bool, type(None)):
            return repr(item)
        if issubclass(kind, (type, ModuleType)):
            return item.__name__
        if id(item) in numbers or depth == _MAX_DEPTH:
            return f"#{numbers.get(id(item))}"
        numbers[id(item)] = len(numbers)
        alive.append(item)
        return f"{kind.__name__}({','.join(visit(part, depth + 1) for part in _parts(item))})"

    return visit(value, 0)


def _parts(item: Any) -> list[Any]:
    kind = type(item)
    if kind is FunctionType:
        code = item.__code__
        return [code.co_code, code.co_names, code.co_consts, item.__defaults__]
    if kind is MethodType:
        return [item.__func__, item.__self__]
    parts = _built_in_state(item)
    with contextlib.suppress(AttributeError):
        parts.append(object.__getattribute__(item, "__dict__"))
    for base in kind.__mro__:
        for slot in vars(base).values() if "__slots__" in vars(base) else ():
            with contextlib.suppress(AttributeError):
                parts += [slot.__get__(item)] if type(slot) is MemberDescriptorType else []
    return parts


def _built_in_state(item: Any) -> list[Any]:
    kind = type(item)
    if issubclass(kind, dict):
        return [part for pair in dict.items(item) for part in pair]
    for container in (list, tuple, set, frozenset):
        if issubclass(kind, container):
            return list(container.__iter__(item))
    shows = (vars(base)["__repr__"] for base in kind.__mro__ if "__repr__" in vars(base))
    show = next(show for show in shows if type(show) is type(object.__repr__))
    return [re.sub(r" at 0x[0-9a-f]+", "", show(item))]
