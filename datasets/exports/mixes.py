"""A mix: the share of an export that each source, kind and difficulty has, phase by phase."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ...warehouse.errors import unknown_choice
from ...warehouse.records import TASK_KINDS

OTHERS = "*"
DIMENSIONS = ("source", "kind", "difficulty")
DIFFICULTIES = ("never_solved", "hard", "medium", "easy", "always_solved", "unmeasured")


class Stratum(NamedTuple):
    """All that a mix knows of a row."""

    source: str
    repo_id: str
    kind: str
    difficulty: str

    def name_in(self, dimension: str, weights: Collection[str]) -> str:
        own = (self.source, self.repo_id) if dimension == "source" else (getattr(self, dimension),)
        return next((name for name in own if name in weights), OTHERS)


def _weights(what: str, names: Collection[str] | None) -> AfterValidator:
    def check(weights: dict[str, float]) -> dict[str, float]:
        for name in weights:
            if names and name not in (*names, OTHERS):
                raise ValueError(unknown_choice(what, name, (*names, OTHERS)))
        if weights and not any(weights.values()):
            raise ValueError(f'One weight must be above 0. For all the others, add "{OTHERS}" = 1.')
        return weights

    return AfterValidator(check)


Weights = dict[str, Annotated[float, Field(ge=0, le=1e12)]]


class Weighted(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    source: Annotated[Weights, _weights("source", None)] | None = None
    """Weights by source or repository. "*" is all the others together, which otherwise get none."""
    kind: Annotated[Weights, _weights("kind", TASK_KINDS)] | None = None
    """The same by kind of task."""
    difficulty: Annotated[Weights, _weights("difficulty", DIFFICULTIES)] | None = None
    """The same by never_solved, hard, medium, easy, always_solved and unmeasured."""


class Phase(Weighted):
    name: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    weight: Annotated[float, Field(ge=1e-6, le=1e12)] = 1
    reserved: bool = False  # no earlier phase gets a row that this one has


def _distinct(phases: list[Phase]) -> list[Phase]:
    if len({phase.name for phase in phases}) < len(phases):
        raise ValueError("Two phases have the same name. Give each its own.")
    return phases


@dataclass(frozen=True)
class Stage:
    """A phase, or the whole of a mix that has none, with its weights turned into shares."""

    name: str | None
    share: float
    reserved: bool
    wanted: Mapping[str, Mapping[str, float]]  # by dimension and name


class DataMix(Weighted):
    rows: Annotated[int, Field(ge=1, le=100_000_000)] | None = None
    """How many rows to draw. Without it, the most at which the shares hold, up to those at hand."""
    max_repeats: Annotated[int, Field(ge=1, le=100)] = 4
    """The most times that one row may appear, in all phases together."""
    seed: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0
    """Of the draw."""
    phases: Annotated[list[Phase], AfterValidator(_distinct)] = []
    """In order. Each has a name, a weight, perhaps `reserved = true`, and weights of its own."""

    def stages(self) -> list[Stage]:
        total = sum(phase.weight for phase in self.phases)
        each = [Stage(p.name, p.weight / total, p.reserved, self._shares(p)) for p in self.phases]
        return each or [Stage(None, 1, False, self._shares(self))]

    def _shares(self, own: Weighted) -> dict[str, dict[str, float]]:
        found = {}
        for dimension in DIMENSIONS:
            given = getattr(own, dimension)
            if weights := getattr(self, dimension) if given is None else given:
                # In an order of their own, since a tool may sort the keys of a manifest.
                names = sorted(weights, key=lambda name: (name == OTHERS, -weights[name], name))
                found[dimension] = {n: weights[n] / math.fsum(weights.values()) for n in names}
        return found


@dataclass(frozen=True)
class Share:
    phase: str | None
    by: str  # a dimension, or `phase` for a phase's share of the table
    name: str
    wanted: float
    reached: float
    rows: int


@dataclass(frozen=True)
class Reached:
    """What a mix came to in one table."""

    table: str
    distinct_rows: int
    most_repeats: int  # the most times that one row appears
    shares: tuple[Share, ...]


def reached(
    mix: DataMix,
    table: str,
    strata: Mapping[tuple[str | None, Stratum], int],
    repeats: Mapping[int, int],
) -> Reached:
    shares, total = [], sum(strata.values())
    for stage in mix.stages():
        own = {stratum: count for (phase, stratum), count in strata.items() if phase == stage.name}
        size = sum(own.values())
        if stage.name is not None:
            shares.append(Share(stage.name, "phase", stage.name, stage.share, size / total, size))
        for by, wanted in stage.wanted.items():
            for name, share in wanted.items():
                rows = sum(count for s, count in own.items() if s.name_in(by, wanted) == name)
                shares.append(Share(stage.name, by, name, share, rows / max(size, 1), rows))
    return Reached(table, repeats.get(0, 0), max(repeats) + 1, tuple(shares))
