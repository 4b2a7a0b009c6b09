"""What the reference does on every test and nearly every other input.

Where it does otherwise it may well be at fault itself, as when it swaps the ends of a list of one
item and returns two.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .examples import Example
from .programs import Slot
from .traits import SEQUENCES, leaves

_SHARE, _ENOUGH = 0.9, 30

_Claim = tuple[str, Slot, str]  # what is called, an argument, and what the result has of it


class Regularities:
    def __init__(self, tested: Sequence[Example], examples: Sequence[Example], prose: str) -> None:
        self._prose = prose.replace('"', "'").replace("`", "'")
        tallies = defaultdict[_Claim, Counter[bool]](Counter)
        for claim, holds in (pair for e in examples if e.basis for pair in _claims(e)):
            tallies[claim][holds] += 1
        shown = {pair for example in tested for pair in _claims(example)}
        self._claims = {
            claim
            for claim, tally in tallies.items()
            if (claim, True) in shown and (claim, False) not in shown
            if tally[True] >= max(_ENOUGH, _SHARE * tally.total())
        }

    def judged(self, example: Example) -> Example:
        """Independent solutions may still agree with the reference."""
        if not (self._claims and example.basis) or example.basis == "documented":
            return example
        if repr(example.trial.seen.value) in self._prose:  # the docs give this very result
            return example
        broken = (claim for claim, holds in _claims(example) if not holds and claim in self._claims)
        for _, (callee, place), relation in broken:
            doubt = (
                f"the reference may be at fault: elsewhere its result {relation} argument {place} "
                f"of {callee}"
            )
            return replace(example, basis=None, doubt=doubt, may_be_agreed=not example.is_large)
        return example


def _claims(example: Example) -> Iterator[tuple[_Claim, bool]]:
    program, seen = example.program, example.trial.seen
    if not seen.has_value:
        return
    result, subject = seen.value, program.template.subject
    texts = [leaf for leaf in leaves(result) if isinstance(leaf, str)]
    for slot, value in zip(program.template.slots, program.values, strict=True):
        if type(value) in SEQUENCES and type(result) in SEQUENCES:
            yield (subject, slot, "is as long as"), len(result) == len(value)
        if isinstance(value, str) and texts:
            yield (subject, slot, "has only parts of"), all(text in value for text in texts)
