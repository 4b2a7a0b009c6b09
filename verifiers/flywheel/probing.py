"""The look-ahead: near misses of right solutions, and a small set of cases that catches them."""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ...environments.cases import Observation
from ...environments.functions import Edit, Function
from ...environments.mutations import mutations
from ...environments.trials import try_variants
from ...environments.workers import Worker
from ...warehouse.records import Case
from .examples import Example
from .exploring import features

_MAX_KNOWN, _MAX_EXAMPLES = 120, 400
_WEIGHT_OF_A_PROBE = 4  # against 1 for a feature
_FADING = 0.3  # what a feature is worth once a chosen case has it


@dataclass(frozen=True, eq=False)
class Probe:
    """A near miss that the verifier's cases accept. It is never stored as a rollout."""

    change: str
    rollout_id: str | None  # whose solution it is a variant of, unless the reference's
    caught_by: dict[Example, Observation]


def probe(
    worker: Worker,
    functions: Sequence[Function],
    known: Sequence[Case],
    examples: Sequence[Example],
    count: int,
    rollout_id: str | None = None,
) -> list[Probe]:
    """`worker` has the solution that the functions belong to, and it gets every example right."""
    edits = [(f, m.edit) for f in functions for m in mutations(f)]
    random.Random(len(edits)).shuffle(edits)
    edits = list(itertools.islice(((f, e) for f, e in edits if f.parse_after(e)), count))
    examples = sorted(examples, key=lambda e: (e.is_large, len(e.code)))
    examples = examples[:: 1 + len(examples) // _MAX_EXAMPLES]
    known_codes, codes = [case.code for case in known[:_MAX_KNOWN]], [e.code for e in examples]
    return [
        Probe(
            _describe(*edits[index]),
            rollout_id,
            {examples[i]: s for i, s in found.items() if not s.satisfies(examples[i].expected)},
        )
        for index, found in try_variants(worker, edits, known_codes, codes).items()
    ]


def _describe(function: Function, edit: Edit) -> str:
    data = function.module.data
    start, end = (
        data.rfind(b"\n", 0, edit.start) + 1,
        data.find(b"\n", max(edit.start, edit.end - 1)),
    )
    end = max(edit.end, len(data) if end < 0 else end)
    texts = (data[start:end], data[start : edit.start] + edit.text + data[edit.end : end])
    old, new = (" ".join(text.decode(errors="replace").split())[:160] for text in texts)
    return f"In {function.name}, " + (f"`{new}` in place of `{old}`" if new else f"no `{old}`")


def choose(
    examples: Sequence[Example], probes: Sequence[Probe], count: int, *, for_variety: bool
) -> list[Example]:
    """Greedily, until every probe is caught. `for_variety` goes on, since a model's own solution
    is seldom one edit away from the reference."""
    marks: dict[Example, set[Hashable]] = {example: features(example) for example in examples}
    for found in probes:
        for example in found.caught_by.keys() & marks.keys():
            marks[example].add(found)
    times = Counter[Hashable]()

    def worth(example: Example) -> float:
        uncaught = sum(isinstance(mark, Probe) and not times[mark] for mark in marks[example])
        if not (uncaught or for_variety):
            return 0
        total = sum(_FADING ** times[mark] for mark in marks[example])
        return round((total + _WEIGHT_OF_A_PROBE * uncaught) / len(example.code) ** 0.5, 9)

    # A worth only ever falls, so one that is still the best when worked out again is the best.
    queue = [(-worth(example), index) for index, example in enumerate(examples)]
    heapq.heapify(queue)
    chosen: list[Example] = []
    while queue and len(chosen) < count:
        index = heapq.heappop(queue)[1]
        if (now := worth(examples[index])) and queue and now < -queue[0][0]:
            heapq.heappush(queue, (-now, index))
        elif now:
            chosen.append(examples[index])
            times.update(marks[examples[index]])
    return chosen
