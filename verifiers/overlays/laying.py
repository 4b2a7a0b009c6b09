"""Makes new overlays for one task. None is kept without a witness."""

import random
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...rollouts.tools import Rules
from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.records import Overlay, Witness
from ..constraints.definition import Kind
from ..in_image import ImageProblem
from ..problems import Problem
from .composing import Mix, compose
from .ground import ground_of
from .probing import unmet_needs
from .trying import Trials
from .witnessing import Prover

_DRAWS = 5


@dataclass
class Laid:
    task_id: str
    proved: list[tuple[Overlay, Witness]] = field(default_factory=list)
    discarded: Counter[str] = field(default_factory=Counter)  # drafts, by why
    fault: str | None = None


def lay(
    problem: Problem | ImageProblem,
    count: int,
    known: Collection[str],
    mix: Mix,
    kinds: Mapping[str, Kind],
    rules: Rules,
) -> Laid:
    """Fewer than `count` if the task has no more to give. `known` are its overlays' ids."""
    laid = Laid(problem.task.task_id)
    try:
        _fill(laid, Trials(ground_of(problem), kinds, rules), count, known, mix)
    except Fault as fault:
        laid.fault = str(fault)
    return laid


def _fill(laid: Laid, trials: Trials, count: int, known: Collection[str], mix: Mix) -> None:
    asked = [trials.kinds[name] for name in mix.kinds]
    suited = [kind for kind in asked if kind.suits(trials.ground.facts)]
    unmet = unmet_needs(trials, {need for kind in suited for need in kind.needs})
    prover, seen = Prover(trials), set(known)
    for index in range(len(known), len(known) + count):
        chance = random.Random(digest(mix.seed, laid.task_id, index))
        barred = {kind.name for kind in suited if kind.needs & unmet}
        (size,) = chance.choices(range(1, len(mix.sizes) + 1), mix.sizes)
        for _ in range(_DRAWS):
            overlay = compose(trials, mix, chance, size, barred)
            if overlay is None or overlay.overlay_id in seen:
                laid.discarded["no_fit" if overlay is None else "duplicate"] += 1
                continue
            witness, culprits = prover.witness(overlay)
            if witness.holds:
                seen.add(overlay.overlay_id)
                laid.proved.append((overlay, witness))
                break
            laid.discarded["no_witness"] += 1
            barred |= culprits
        else:
            break
