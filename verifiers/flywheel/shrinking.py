"""Makes a counterexample as small as it can be while it stays valid."""

from collections.abc import Callable, Iterator
from typing import Any

from .examples import Example
from .oracle import Oracle
from .sequences import shorter
from .traits import SEQUENCES, is_number

_MAX_STEPS, _MAX_PARTS = 8, 12


def size(example: Example) -> tuple[bool, int, str]:
    return example.is_large, len(example.code), example.code


def shrink(
    oracle: Oracle, example: Example, failing: Callable[[list[Example]], list[Example]]
) -> Example:
    for _ in range(_MAX_STEPS):
        program = example.program
        programs = [
            program.with_value(index, other)
            for index, value in enumerate(program.values)
            for other in _smaller(value)
        ]
        examples = oracle.examine([*shorter(program), *programs])
        better = [other for other in examples if other.basis and size(other) < size(example)]
        if not (better and (better := failing(better))):
            break
        example = min(better, key=size)
    return example


def _smaller(value: Any) -> Iterator[Any]:
    if is_number(value):
        yield from map(type(value), (0, 1, 2, value // 10, value // 2, value - 1 + 2 * (value < 0)))
    elif type(value) in (*SEQUENCES, str, bytes):
        places = range(min(len(value), _MAX_PARTS))
        yield from (value[: len(value) // 2], value[len(value) // 2 :], value[:-1])
        yield from (value[:at] + value[at + 1 :] for at in places)
        for at in places[:4] if type(value) in SEQUENCES else ():
            items = list(_smaller(value[at]))[:6]
            yield from (type(value)((*value[:at], item, *value[at + 1 :])) for item in items)
    elif isinstance(value, dict):
        for key in list(value)[:_MAX_PARTS]:
            yield {other: item for other, item in value.items() if other != key}
    elif isinstance(value, set):
        yield from (value - {item} for item in sorted(value, key=repr)[:_MAX_PARTS])
