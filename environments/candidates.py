"""The shapes of task that taskmill makes, and a candidate for one that is made from flaws."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..warehouse.ids import digest
from ..warehouse.records import Environment, FunctionCoverage, Site
from .flaws import Edited, Flaw

MODEL_FAULT = "model_fault"
# Each shape's kind.
SHAPES = {
    "multi_site": "repair",
    "one_site": "repair",
    MODEL_FAULT: "repair",
    "feature": "implement",
    "one_body": "implement",
    "write-tests": "write-tests",
    "question": "question",
    "history": "history",
}
KINDS = tuple(dict.fromkeys(SHAPES.values()))


@dataclass(frozen=True)
class Candidate:
    """Flaws in different functions, the chief one first. Undoing them all is the reference."""

    environment: Environment
    shape: str
    flaws: tuple[Flaw, ...]

    @property
    def kind(self) -> str:
        return SHAPES[self.shape]

    @property
    def operator(self) -> str:
        return "+".join(dict.fromkeys(flaw.operator for flaw in self.flaws))

    @property
    def sites(self) -> tuple[Site, ...]:
        return tuple(flaw.site for flaw in self.flaws)

    @cached_property
    def files(self) -> dict[str, bytes]:
        return Edited((flaw.function.module, flaw.edit) for flaw in self.flaws)

    @cached_property
    def coverage(self) -> FunctionCoverage:
        """What reaches any of its functions."""
        each = [flaw.coverage for flaw in self.flaws]
        return replace(
            each[0],
            test_ids=tuple(dict.fromkeys(name for one in each for name in one.test_ids)),
            case_ids=tuple(dict.fromkeys(name for one in each for name in one.case_ids)),
            shared=any(one.shared for one in each),
            touches_system=any(one.touches_system for one in each),
        )

    @cached_property
    def task_id(self) -> str:
        """The source's tree fixes the reference, and with the broken files the start tree."""
        return task_id(
            self.environment, self.kind, *(p for pair in self.files.items() for p in pair)
        )


def task_id(environment: Environment, kind: str, *parts: str | bytes) -> str:
    return digest(environment.repo_id, environment.tree_id, kind, *parts)
