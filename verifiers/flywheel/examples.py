"""An input with the reference's result, and what an audit shows with it."""

import json
from dataclasses import dataclass

from ...environments.cases import Observation, make_case
from ...environments.trials import Trial
from ...warehouse.records import Basis, Case
from .programs import Program

GROUNDS: dict[Basis, str] = {
    "stated": "The input meets the statement's preconditions.",
    "documented": "The docs allow the input.",
    "tested": "The input has what the tests' inputs have in common.",
    "generic": "The docs allow any item here, and the reference only passes it along.",
    "unchanged": "The start tree already gives the reference's result.",
    "agreed": "Independent accepted rollouts give the reference's result.",
    "confirmed": "A user confirmed that this result is required.",
}


@dataclass(frozen=True, eq=False)
class Example:
    """A program with the reference's result. Without a basis, `doubt` says what it lacks."""

    program: Program
    trial: Trial
    expected: str
    is_large: bool
    basis: Basis | None
    doubt: str
    may_be_agreed: bool = False  # it is doubtful, but its types are the tests' and it is small
    analogy: str = ""  # the respect in which it differs from a valid example, if it came of one

    @property
    def code(self) -> str:
        return self.program.code

    def case(self, environment_id: str) -> Case:
        wanted = json.loads(self.expected)
        return make_case(environment_id, self.program.test_id, self.code, wanted, recorded=False)


@dataclass(frozen=True)
class Shown:
    """A difference, as a finding gives it."""

    cases: tuple[Case, ...]
    seen: Observation
    why: str
