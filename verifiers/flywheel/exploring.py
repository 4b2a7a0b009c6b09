"""Searches the inputs of some functions, and breeds from those that show something new."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

from .constants import Constants, constants_in
from .domains import related
from .examples import Example
from .generating import Generator
from .oracle import Oracle
from .programs import Program
from .traits import shades, traits

_GENERATIONS = 3

# Is given a generation, and returns the examples that are worth breeding from on its account.
Guide = Callable[[list[Example]], list[Example]]


def explore(
    oracle: Oracle,
    count: int,
    seed: str,
    *,
    known: Sequence[Example] = (),
    constants: Constants = Constants(),  # noqa: B008
    guide: Guide = lambda _: [],
) -> list[Example]:
    """The examples among about `count` programs that have not been tried before."""
    if not oracle.seeds:
        return []
    constants |= constants_in(oracle.functions, oracle.prose)
    fractions = oracle.validity.allows_fractions
    generator = Generator(oracle.domains, oracle.steps, constants, seed, fractions)
    parents, seen, found = list(oracle.seeds), set[Hashable](), list[Example]()

    def breed_from(examples: Sequence[Example], guided: list[Example]) -> None:
        for example in examples:
            if example.basis and not example.is_large and not seen >= (new := _behaviour(example)):
                seen.update(new)
                parents.append(example.program)
        parents.extend(example.program for example in guided * 3)

    breed_from(known, guide(list(known)))
    size = count // (_GENERATIONS + 1)
    first = itertools.chain(oracle.seeds, generator.at_edges(oracle.seeds[:8]))
    for programs in (first, *[generator.at_random(parents)] * _GENERATIONS):
        examples = oracle.examine(_untried(oracle, programs, size))
        breed_from(examples, guide(examples))
        found += examples
    return found


def _untried(oracle: Oracle, programs: Iterator[Program], count: int) -> list[Program]:
    new: dict[str, Program] = {}
    for program in itertools.islice(programs, 5 * count):
        if not oracle.has_tried(program):
            new[program.code] = program
        if len(new) == count:
            break
    return list(new.values())


def _behaviour(example: Example) -> set[Hashable]:
    return {*example.trial.arcs, *(("gives", mark) for mark in _outcome(example))}


def _outcome(example: Example) -> set[str]:
    seen, values = example.trial.seen, example.program.values
    if not seen.has_value:
        return set(seen.raised[:1])
    marks = {mark for mark in traits(seen.value) if "length" not in mark and "sign" not in mark}
    marks.update(["its input"] * any(seen.value == value for value in values))
    return marks | {shade for shade in shades(seen.value) if not shade.startswith("item")}


def features(example: Example) -> set[Hashable]:
    """What tells it from other examples: its path, its result, and each trait of its inputs."""
    program, seen = example.program, example.trial.seen
    inputs: set[Hashable] = {program.template.subject}
    for slot, value in zip(program.template.slots, program.values, strict=True):
        marks = (mark for mark in traits(value) | shades(value) if "length" not in mark)
        inputs.update((slot, "a sign" if "sign" in mark else mark) for mark in marks)
    inputs.update((pair, *sorted(found)) for pair, found in related(program))
    # An edge says more when it is met with each answer of a question.
    answer = bool(seen.value) if seen.has_value else None
    analogies = {(example.analogy, arc) for arc in example.trial.arcs if example.analogy}
    return _behaviour(example) | analogies | {(answer, mark) for mark in inputs}
