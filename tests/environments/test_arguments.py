import datetime
from collections import OrderedDict

import pytest

from taskmill.environments.guest.arguments import describe


class Box:
    def __init__(self, content):
        self.content, self.cycle = content, self

    def __repr__(self):
        raise AssertionError("the value's own code ran")


class Slotted:
    __slots__ = ("content", "unset")

    def __init__(self, content):
        self.content = content


class Stack(list):
    def __iter__(self):
        raise AssertionError("the value's own code ran")


@pytest.mark.parametrize(
    "make",
    [
        Box,
        Slotted,
        lambda n: Stack([n]),
        lambda n: OrderedDict(key=n),
        lambda n: datetime.date(2000, 1, n),
        lambda n: Box(n).__init__,
        lambda n: eval(f"lambda x: x + {n}"),
    ],
)
def test_values_are_described_alike_exactly_when_their_state_is(make):
    first, same, other = make(1), make(1), make(2)
    assert describe(first) == describe(same) != describe(other)


def test_an_iterator_is_not_used_up():
    items = iter([1, 2])
    describe({"items": items})
    assert list(items) == [1, 2]
