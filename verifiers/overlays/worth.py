"""How much a constraint is worth asking for: how often solutions break it when nobody asks."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...environments.patches import PatchError
from ...rollouts.episodes import Episode
from ...warehouse.ids import digest
from ...warehouse.records import Constraint, Rollout, UnaskedResult
from ..constraints.checking import check
from ..constraints.definition import Kind, Parameters
from .checking import evidence_of
from .ground import Ground

# A guess counts for this many rollouts. Without the floor a free kind would never be seen again.
_GUESS_WEIGHT, _FLOOR = 4, 0.05


@dataclass(frozen=True)
class Worth:
    # How many rollouts broke it and how many were checked, by kind and parameters (None for any).
    counts: Mapping[tuple[str, str | None], tuple[int, int]] = field(default_factory=dict)

    def of(self, kind: Kind, parameters: Parameters | None = None) -> float:
        """Until there are rollouts, a rule that the plain reference breaks counts as harder."""
        share = 0.6 if kind.meet else 0.3
        for key in (None, *([] if parameters is None else [json.dumps(parameters)])):
            broken, checked = self.counts.get((kind.name, key), (0, 0))
            share = (broken + _GUESS_WEIGHT * share) / (checked + _GUESS_WEIGHT)
        return max(share, _FLOOR)


def unasked_results(
    ground: Ground, rollout: Rollout, episode: Episode, kinds: Sequence[Kind]
) -> Iterator[UnaskedResult]:
    """Each kind with one of the sets of parameters that it could have had on this task."""
    try:
        evidence = evidence_of(ground.problem, None, rollout.patch, episode)
    except PatchError:
        return
    for kind in kinds:
        parameters, outcome = None, "not_applicable"
        if options := kind.options(ground.facts):
            chance = random.Random(digest(rollout.rollout_id, kind.name))
            parameters = json.dumps(chance.choice(options))
            constraint = Constraint(kind.name, kind.family, parameters, "")
            outcome = check(constraint, evidence, {kind.name: kind}).outcome
        yield UnaskedResult(
            rollout_id=rollout.rollout_id,
            kind=kind.name,
            checker_version=kind.version,
            parameters=parameters,
            outcome=outcome,
        )
