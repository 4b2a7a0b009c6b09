"""What the tests' inputs have in common, argument by argument."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .programs import Program, Slot
from .traits import magnitudes, relations, traits

UNTESTED, HUGE = "untested argument", "huge"

# Numbers and lengths up to these are small whatever the tests use.
_SMALL_NUMBER, _SHORT = 16, 8
_ENOUGH_FOR_A_FIXED_LENGTH = 3


class Domain:
    """The values that the tests passed in one slot."""

    def __init__(self) -> None:
        self.values: list[Any] = []

    @cached_property
    def traits(self) -> set[str]:
        return set().union(*map(traits, self.values))

    @cached_property
    def magnitudes(self) -> tuple[float, int]:
        numbers, lengths = zip((_SMALL_NUMBER, _SHORT), *map(magnitudes, self.values), strict=True)
        return max(numbers), max(lengths)

    @cached_property
    def _fixed_lengths(self) -> set[str]:
        """The depths at which the length never varies, as in a pair or a code."""
        depths = [t.partition("length")[0] for t in self.traits if "length" in t]
        is_telling = len(set(map(repr, self.values))) >= _ENOUGH_FOR_A_FIXED_LENGTH
        return {depth for depth in depths if depths.count(depth) == 1 and (depth or is_telling)}

    def novel(self, value: Any) -> set[str]:
        if not self.values:
            return {UNTESTED} | (traits(value) & {"negative"})
        found = traits(value) - self.traits
        lengths = {t for t in found if "length" in t}
        found -= {t for t in lengths if t.partition("length")[0] not in self._fixed_lengths}
        return found | ({HUGE} if magnitudes(value)[0] > 4 * self.magnitudes[0] else set())


class Domains:
    def __init__(self, programs: Iterable[Program]) -> None:
        self._slots: dict[Slot, Domain] = defaultdict(Domain)
        self._pairs: dict[tuple[Slot, Slot], set[str]] = defaultdict(set)
        self._keywords: set[Slot] = set()
        for program in programs:
            self._keywords |= program.template.keywords
            for slot, value in zip(program.template.slots, program.values, strict=True):
                self._slots[slot].values.append(value)
            for pair, found in related(program):
                self._pairs[pair] |= found

    def __getitem__(self, slot: Slot) -> Domain:
        return self._slots[slot]

    def relations(self, one: Slot, other: Slot) -> set[str] | None:
        """None if the tests never passed the two together."""
        return self._pairs.get((one, other))

    def novel(self, program: Program) -> set[tuple[Slot, str]]:
        """The traits of its inputs that no test's have."""
        pairs = zip(program.template.slots, program.values, strict=True)
        found = {(slot, trait) for slot, value in pairs for trait in self[slot].novel(value)}
        others = program.template.keywords.difference(self._keywords, program.template.slots)
        found |= {(slot, UNTESTED) for slot in others}
        for pair, present in related(program):
            known = self._pairs.get(pair, present)
            # A count that may exceed a length may also equal it or fall short.
            found |= {(pair[1], r) for r in present - known if "past the length" not in known}
        return found

    def is_large(self, program: Program) -> bool:
        """Whether a right solution could be too slow for it, and yet pass the tests."""
        return any(
            mine > most
            for slot, value in zip(program.template.slots, program.values, strict=True)
            for mine, most in zip(magnitudes(value), self[slot].magnitudes, strict=True)
        )


def pairs_in(program: Program) -> Iterator[tuple[int, int]]:
    """The indexes of each two literals that are arguments of one call."""
    for call in program.template.calls:
        yield from itertools.combinations(call[:4], 2)


def related(program: Program) -> Iterator[tuple[tuple[Slot, Slot], set[str]]]:
    slots, values = program.template.slots, program.values
    return (((slots[a], slots[b]), relations(values[a], values[b])) for a, b in pairs_in(program))
