"""Examples that differ from a valid one in a respect which should make no difference.

Each has a result that can be foretold, and is kept only if the reference gives that result.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...environments.functions import Function
from ...warehouse.records import Basis
from .examples import Example
from .oracle import Oracle
from .parameters import callee_name, takes_an_iterable
from .programs import Program, Slot
from .traits import COLLECTIONS, SEQUENCES, leaves

_MAX_MODELS, _MAX_TESTED, _MAX_LEAVES = 12, 6, 3
_AFTER = "argument_after_the_call"
_FALSY = (None, 0, "")
_ENOUGH_LEAVES, _SHARE = 2, 2 / 3  # a leaf may equal a count or an index by chance

_ANY_ITEM = r"iterables?|sequences?|items?|elements?|mappings?|dictionar(y|ies)|dicts?|Any"
_TYPED_ITEM = r"(?<=of )(int|integer|number|str|string|float)s?|(?<=[\[ ])(int|str|float)(?=\])"
_LEAVING = (
    r"a new (list|dict\w*|set|mapping)|a (\w+ )?copy of|(not|never|without) (be )?(modif|mutat)\w*"
)


@dataclass(frozen=True)
class _Guess:
    program: Program
    result: Any
    analogy: str
    basis: Basis | None  # None where only the start tree can vouch for it


def analogues(oracle: Oracle, examples: Sequence[Example]) -> list[Example]:
    sound = [e for e in examples if e.basis and not e.is_large and e.trial.seen.has_value]
    by_path = {example.trial.arcs: example for example in sound[::-1]}
    models = list(dict.fromkeys((*list(by_path.values())[::-1], *sound)))[:_MAX_MODELS]
    says, kind = oracle.validity.says, oracle.problem.task.kind
    guesses = [guess for model in models for guess in _iterators(model, oracle.functions)]
    if ((is_promised := says(_LEAVING)) or kind == "repair") and not says("in.?place"):
        guesses += (guess for model in models for guess in _inputs_after(model, is_promised))
    found = _confirmed(oracle, guesses)
    if kind != "function" and says(_ANY_ITEM) and not says(_TYPED_ITEM):
        found += _generic(oracle, sound, models)
    return found


def _confirmed(oracle: Oracle, guesses: Sequence[_Guess]) -> list[Example]:
    by_code = {guess.program.code: guess for guess in guesses}
    return [
        replace(example, basis=basis, doubt="", analogy=guess.analogy)
        for example in oracle.examine(guess.program for guess in guesses)
        if (guess := by_code[example.code]).result == example.trial.seen.value
        if (basis := guess.basis or example.basis)
    ]


def _arguments(program: Program, kinds: tuple[type, ...]) -> Iterator[int]:
    """The literals that the library is handed as they are."""
    for index, (callee, place) in enumerate(program.template.slots):
        is_passed = callee.isidentifier() and place not in ("left", "right")
        if is_passed and type(value := program.values[index]) in kinds and len(value) > 1:
            yield index


def _iterators(model: Example, functions: Sequence[Function]) -> Iterator[_Guess]:
    """An iterable may have no length, and be good for one pass."""
    slots, values = model.program.template.slots, model.program.values
    for index in _arguments(model.program, SEQUENCES):
        callee, place = slots[index]
        lists = {
            s for s, v in zip(slots, values, strict=True) if s[0] == callee and type(v) in SEQUENCES
        }
        if any(
            callee_name(f) == callee and takes_an_iterable(f, place, len(lists) == 1)
            for f in functions
        ):
            program = model.program.wrapped(index, "iter(", ")")
            yield _Guess(program, model.trial.seen.value, "an iterator", "documented")


def _inputs_after(model: Example, is_promised: bool) -> Iterator[_Guess]:
    for index in _arguments(model.program, (list, dict, set)):
        program = model.program.wrapped(index, f"({_AFTER} := ", ")", _AFTER)
        basis = "documented" if is_promised else None
        yield _Guess(program, model.program.values[index], "its input afterwards", basis)


def _generic(oracle: Oracle, sound: Sequence[Example], models: Sequence[Example]) -> list[Example]:
    """Falsy items, in the arguments whose items the reference hands on unread in the tests."""
    codes = {seed.code for seed in oracle.seeds}
    tested = [example for example in sound if example.code in codes][:_MAX_TESTED]
    tallies, found = defaultdict[Slot, Counter[bool]](Counter), list[Example]()
    for slot, examples in _with_falsy_items(oracle, tested):
        tallies[slot][bool(examples)] += 1
    generic = {
        slot
        for slot, tally in tallies.items()
        if tally[True] >= max(_ENOUGH_LEAVES, _SHARE * tally.total())
    }
    for slot, examples in _with_falsy_items(oracle, [*tested, *models] if generic else []):
        found += examples if slot in generic else []
    return list({example.code: example for example in found}.values())


def _with_falsy_items(
    oracle: Oracle, models: Sequence[Example]
) -> Iterator[tuple[Slot, list[Example]]]:
    """For some leaves that reach the result: an example for each falsy value, or else none."""
    groups: list[tuple[Slot, list[_Guess]]] = []
    for model in models:
        program, result = model.program, model.trial.seen.value
        given, reaching = _marked(program.values), _marked(result)
        for slot, value in zip(program.template.slots, program.values, strict=True):
            own = [leaf for kind, leaf in _marked(value) if (kind, leaf) in reaching and leaf]
            for leaf in [*own[: _MAX_LEAVES - 1], *own[_MAX_LEAVES - 1 :][-1:]]:
                guesses = [
                    _Guess(
                        program.with_values(_swapped(program.values, leaf, new)),
                        _swapped(result, leaf, new),
                        f"an item {new!r}",
                        "generic",
                    )
                    for new in _FALSY
                    if (type(new), new) not in given and not oracle.validity.forbids(new)
                ]
                groups += [(slot, guesses)] * bool(guesses)
    kept = {e.code: e for e in _confirmed(oracle, [g for _, some in groups for g in some])}
    for slot, guesses in groups:
        codes = [guess.program.code for guess in guesses]
        yield slot, [kept[code] for code in codes] if kept.keys() >= set(codes) else []


def _marked(value: Any) -> dict[tuple[type, Any], None]:
    """Its leaves with their types, since 1 is equal to True."""
    plain = (leaf for leaf in leaves(value) if leaf is None or type(leaf) in (int, str))
    return dict.fromkeys((type(leaf), leaf) for leaf in plain)


def _swapped(value: Any, old: Any, new: Any) -> Any:
    if isinstance(value, dict):
        return dict(_swapped(pair, old, new) for pair in value.items())
    if type(value) in COLLECTIONS:
        return type(value)(_swapped(item, old, new) for item in value)
    return new if type(value) is type(old) and value == old else value
