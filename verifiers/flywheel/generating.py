"""Makes new programs from known ones, mostly keeping what the tests' inputs have in common."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from .constants import Constants
from .domains import Domain, Domains, pairs_in
from .programs import Program
from .sequences import Steps
from .traits import SEQUENCES, SIZED, is_number
from .variation import Variator, edges


class Generator:
    def __init__(
        self, domains: Domains, steps: Steps, constants: Constants, seed: str, fractions: bool
    ) -> None:
        self._domains, self._steps, self._constants = domains, steps, constants
        self._chance = random.Random(seed)
        self._variator = Variator(self._chance, constants, fractions)

    def at_edges(self, seeds: Sequence[Program]) -> Iterator[Program]:
        """Each input in turn at each edge, with the commonest edges first."""
        queues = [
            self._edges_of(seed, index) for seed in seeds for index in range(len(seed.values))
        ]
        for turn in itertools.zip_longest(*queues):
            for programs in filter(None, turn):
                yield from programs

    def _edges_of(self, seed: Program, index: int) -> Iterator[tuple[Program, Program]]:
        for value in edges(seed.values[index], self._constants):
            program = seed.with_value(index, value)
            yield self._related(program, index), program

    def at_random(self, parents: Sequence[Program]) -> Iterator[Program]:
        chance = self._chance
        while True:
            program = chance.choice(parents)
            if chance.random() < 0.3:
                program = self._steps.rearranged(program, chance)
            for _ in range(chance.choice((1, 1, 1, 2, 2, 3)) if program.values else 0):
                program = self._varied(program, chance.randrange(len(program.values)))
            yield program

    def _varied(self, program: Program, index: int) -> Program:
        chance, old = self._chance, program.values[index]
        domain = self._domains[program.template.slots[index]]
        others = [value for at, value in enumerate(program.values) if at != index]
        if others and chance.random() < 0.2:
            value = self._borrowed(old, chance.choice(others))
        else:
            value = self._variator.vary(old, domain.values)
        if chance.random() < 0.3:
            return program.with_value(index, value)
        return self._related(program.with_value(index, _conforming(value, domain)), index)

    def _borrowed(self, old: Any, other: Any) -> Any:
        """Arguments that have to do with one another: equal, a part, a member, a length."""
        chance, options = self._chance, []
        if type(old) is type(other):
            options += [other, self._variator.vary(other, [other])]
            if type(other) in (*SEQUENCES, str):
                at = chance.randint(0, len(other))
                options += [other[:at], other[at:], other[::-1], other[at:] + other[:at]]
        if isinstance(other, SIZED):
            members = [item for item in sorted(other, key=repr) if type(item) is type(old)]
            options += chance.sample(members, min(2, len(members)))
            options += [len(other) + step for step in (-1, 0, 1)] if type(old) is int else []
        if isinstance(old, SEQUENCES) and old and type(old[0]) is type(other):
            at = chance.randint(0, len(old))
            options.append(type(old)((*old[:at], other, *old[at:])))
        return chance.choice(options) if options else old

    def _related(self, program: Program, changed: int) -> Program:
        """With the other arguments following a change of length, where the tests' always do."""
        slots, values = program.template.slots, list(program.values)
        for a, b in (pair for pair in pairs_in(program) if changed in pair):
            known, other = self._domains.relations(slots[a], slots[b]), a + b - changed
            if not isinstance(values[changed], SIZED) or known is None:
                continue
            size, value = len(values[changed]), values[other]
            if type(value) is int and known == {"the length"}:
                values[other] = size
            elif type(value) is int and known == {"below the length"} and value >= size > 0:
                values[other] = self._chance.randrange(size)
            elif isinstance(value, SEQUENCES) and value and not known:
                values[other] = (value * size)[:size]
        return program.with_values(values)


def _conforming(value: Any, domain: Domain) -> Any:
    """Distinct, sorted and rectangular, if the tests' values all are."""
    if not isinstance(value, SEQUENCES) or not value or not domain.values:
        return value
    items = list(value)
    if "ragged" not in domain.traits and all(isinstance(row, SEQUENCES) and row for row in items):
        items = [(row * len(items[0]))[: len(items[0])] for row in items]
    if "repeats" not in domain.traits:
        items = list({repr(item): item for item in items}.values())
    if "unsorted" not in domain.traits and all(map(is_number, items)):
        items.sort()
    return type(value)(items)
