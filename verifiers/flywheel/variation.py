"""New values from old ones: the edges of each type, and random changes that keep the type."""

import random
import re
import string
from collections.abc import Callable, Iterator, Sequence
from types import NoneType
from typing import Any

from .constants import Constants
from .traits import COLLECTIONS, SEQUENCES, is_number

_WORDS = ("a", "I", "the", "The", "cat", "Dog", "apple", "level", "HELLO", "x1", "42", "it's")
_SIGNS = "    __--..,,!?#@$/:;()'\t\né"
_LARGE = (99, 100, 101, 255, 256, 999, 1000, 1001, 1024, 12345, 65536, 10**6, 123456789)
_FRACTIONS = (0.5, 1.5, 2.5, 0.25, 3.75, 10.5)  # exact in binary, so that sums do not round
_MAX_ITEMS, _MAX_CHARACTERS = 40, 200
_LONG = 33  # past the length of the alphabet, and the width of a machine word


def edges(value: Any, constants: Constants) -> Iterator[Any]:
    """The values of its type that are most often mishandled."""
    kind = type(value)
    if kind is bool:
        yield not value
    elif is_number(value):
        near = (n + step for n in constants.numbers[:12] for step in (0, 1, -1))
        yield from map(kind, (0, 1, 2, -1, 3, -value, 4, *near, *range(5, 13), 100, 1000))
    elif kind is str:
        yield from ("", value[:1], value[:2], value.upper(), value.lower(), value * 2, value[::-1])
        yield from (f" {value}", f"{value} ", f"{value}\n", value.replace(" ", "  "), " ")
        yield (value * _LONG)[:_LONG]
    elif kind in COLLECTIONS:
        items = _listed(value)
        shapes = [[], items[:1], items[:2], items[:1] * 2, items[:1] * len(items), items[::-1]]
        shapes += [items * 2, items[:-1], items[1:], items + items[:1], (items * _LONG)[:_LONG]]
        for at in dict.fromkeys((0, len(items) - 1)) if items else ():
            inner = list(edges(items[at], Constants()))[:4]
            shapes += [[*items[:at], item, *items[at + 1 :]] for item in inner]
            shapes += [[item] for item in inner[:2]]
        if all(map(is_number, items)):
            shapes += [[-item for item in items], [0] * len(items), sorted(items)]
        yield from (_rebuilt(value, shape) for shape in shapes)
    elif kind is dict:
        pairs = list(value.items())
        yield from (dict(some) for some in ([], pairs[:1], pairs[::-1]))
        yield dict.fromkeys(value, pairs[0][1]) if pairs else value


def _listed(value: Any) -> list[Any]:
    """A set in an order that no hash seed changes."""
    return list(value) if isinstance(value, SEQUENCES) else sorted(value, key=repr)


def _rebuilt(like: Any, items: Sequence[Any]) -> Any:
    try:
        return type(like)(items)
    except TypeError:  # an item that cannot be in a set
        return like


class Variator:
    def __init__(self, chance: random.Random, constants: Constants, fractions: bool) -> None:
        """With `fractions`, a whole number may become a float."""
        self._chance, self._constants, self._fractions = chance, constants, fractions

    def vary(self, value: Any, peers: Sequence[Any]) -> Any:
        """`peers` are values that have stood in the same place."""
        if peers and self._chance.random() < {NoneType: 0.8}.get(type(value), 0.1):
            return self._chance.choice(peers)
        kind, peers = type(value), [peer for peer in peers if type(peer) is type(value)] or [value]
        if kind is bool:
            return not value
        if is_number(value):
            return self._number(value, peers)
        if kind is str:
            return self._text(value, peers)[:_MAX_CHARACTERS]
        if kind is bytes:
            texts = [peer.decode("latin-1") for peer in peers]
            return self._text(value.decode("latin-1"), texts).encode("latin-1", "replace")
        if kind is dict:
            return self._mapping(value, peers)
        if kind in COLLECTIONS:
            items = self._items(_listed(value), list(map(_listed, peers)))
            return _rebuilt(value, items[:_MAX_ITEMS])
        return value

    def _one_of(self, *options: tuple[float, Callable[[], Any]]) -> Any:
        (make,) = self._chance.choices([m for _, m in options], [weight for weight, _ in options])
        return make()

    def _number(self, value: float, peers: Sequence[float]) -> float:
        pick, between = self._chance.choice, self._chance.randint
        top = int(min(max(map(abs, peers)), 1e15)) + 2
        number = self._one_of(
            (4, lambda: between(0, 10)),
            (3, lambda: value + pick((-2, -1, -1, 1, 1, 2))),
            (3, lambda: between(0, top)),
            (2, lambda: between(0, max(100, 3 * top))),
            (3, lambda: pick(self._constants.numbers or (1,)) + pick((-1, 0, 0, 1))),
            (1.5, lambda: -pick((value, between(1, 10), between(1, top)))),
            (1, lambda: value * pick((2, 3, 10))),
            (0.7, lambda: pick((2 ** between(1, 12), between(2, 30) ** 2)) + pick((-1, 0, 0, 1))),
            (0.7, lambda: pick(_LARGE)),
        )
        if type(value) is float or (self._fractions and self._chance.random() < 0.1):
            return pick((float(number), number + 0.5, pick(_FRACTIONS), value / 2))
        return number

    def _text(self, text: str, peers: Sequence[str]) -> str:
        pick, between = self._chance.choice, self._chance.randint
        other, at, to = pick(peers), between(0, len(text)), between(0, len(text))
        own = (other + text) or "ab"
        few = [pick(own) for _ in range(between(1, 3))]
        piece = self._one_of(
            (4, lambda: pick(own)),
            (3, lambda: pick(self._constants.texts or own)),
            (2, lambda: pick(_SIGNS)),
            (2, lambda: pick(string.ascii_letters)),
            (1, lambda: pick(string.digits)),
        )
        words = [*text.split(), *other.split(), *self._chance.sample(_WORDS, 3)]
        return self._one_of(
            (4, lambda: text[:at] + piece + text[at:]),
            (2, lambda: pick((piece + text, text + piece))),
            (3, lambda: text[:at] + piece + text[at + 1 :]),
            (2, lambda: text[:at] + text[at + 1 :]),
            (2, lambda: text[min(at, to) : max(at, to) + 1]),
            (2, lambda: text[:to] + text[min(at, to) :]),
            (2, lambda: text[:at] + other[between(0, len(other)) :]),
            (1.5, lambda: text[:at] + text[at : at + 1].swapcase() + text[at + 1 :]),
            (4, lambda: "".join(pick([*few, piece]) for _ in range(between(1, 7)))),
            (2, lambda: " ".join(pick(words) for _ in range(between(2, 5)))),
            (1.5, lambda: pick((" ", "", piece)).join((text, other))),
            (5, lambda: self._with_other_token(text, other)),
        )

    def _with_other_token(self, text: str, other: str) -> str:
        """One number, word or field is changed or left out, which keeps a format intact."""
        pattern = self._chance.choice((r"[0-9]+", r"[0-9]+|[A-Za-z]+", r"\W?\w+", r"\d+\D"))
        if not (tokens := list(re.finditer(pattern, text))):
            return text
        token = self._chance.choice(tokens)
        if token[0].isascii() and token[0].isdigit() and len(token[0]) < 16:
            number = abs(int(self._number(int(token[0]), [int(token[0])])))
            new = str(number).zfill(self._chance.choice((len(token[0]), len(token[0]), 1)))
        else:
            cased = (token[0].upper(), token[0].capitalize(), token[0] * 2, "")
            new = self._chance.choice((*cased, *re.findall(pattern, other), *self._constants.texts))
        return text[: token.start()] + new + text[token.end() :]

    def _items(self, items: list[Any], peers: list[list[Any]]) -> list[Any]:
        pick, between = self._chance.choice, self._chance.randint
        if not (every := [item for peer in (items, *peers[:20]) for item in peer]):
            return items
        at = between(0, max(0, len(items) - 1))
        # Items of mixed types, or a length that never varies, mark a record: a meaning per place.
        is_mixed = len({is_number(item) or type(item) for item in items}) > 1
        is_fixed = len(peers) > 1 and len(set(map(len, peers))) == 1
        if items and self._chance.random() < (0.8 if is_mixed or is_fixed else 0.2):
            place = [peer[at] for peer in peers if len(peer) > at]
            return [*items[:at], self.vary(items[at], place), *items[at + 1 :]]

        def new() -> Any:
            return self.vary(pick(every), every)

        def fresh() -> list[Any]:
            size = len(items) if is_fixed and self._chance.random() < 0.5 else between(1, 7)
            stock = [new() for _ in range(between(2, 6))]
            if all(type(item) is int for item in every) and self._chance.random() < 0.6:
                stock = range(pick((0, 1, 1, -3)), pick((3, 5, 10)))
            return [pick(stock) for _ in range(size)]

        return self._one_of(
            (6, fresh),
            (2, lambda: [*items[:at], new(), *items[at:]]),
            (1, lambda: [*items, new()]),
            (2, lambda: items[:at] + items[at + 1 :]),
            (2, lambda: [*items[:at], pick(items or every), *items[at:]]),
            (2, lambda: self._chance.sample(items, len(items))),
            (1, lambda: pick((items[:at], items[at:]))),
            (1, lambda: items + pick(peers)),
            (1, lambda: [self.vary(item, every) for item in items]),
        )

    def _mapping(self, value: dict[Any, Any], peers: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
        pick = self._chance.choice
        if not (pairs := [pair for peer in (value, *peers[:20]) for pair in peer.items()]):
            return value
        keys, items = zip(*pairs, strict=True)
        key, own = pick(keys), list(value.items())
        return self._one_of(
            (4, lambda: {**value, key: self.vary(value.get(key, pick(items)), items)}),
            (2, lambda: {**value, key: pick(items)}),
            (2, lambda: {**value, self.vary(key, keys): pick(items)}),
            (2, lambda: {name: item for name, item in own if name != key}),
            (1, lambda: dict(self._chance.sample(own, len(own)))),
        )
