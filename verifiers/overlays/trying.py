"""Rehearses whether a task's constraints can be met together, and whether each can be broken."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from ...rollouts.scripted import Move
from ...rollouts.tools import Rules
from ...warehouse.errors import BadInput
from ...warehouse.records import Constraint
from ..changes import Unreadable
from ..constraints import Evidence, Plan, shell
from ..constraints.checking import Result, check
from ..constraints.conditions import Condition
from ..constraints.definition import Kind
from ..constraints.evidence import Broken
from ..constraints.plans import Unfit
from .ground import AnyGround
from .presenting import AGENTS_FILE
from .rehearsing import rehearse


def unconditional(constraint: Constraint) -> Constraint:
    """A witness must meet the rule itself, so that no overlay rests on evading a condition."""
    return replace(constraint, condition=None, replaces=None)


class Trials:
    def __init__(self, ground: AnyGround, kinds: Mapping[str, Kind], rules: Rules) -> None:
        self.ground, self.kinds, self.rules = ground, kinds, rules
        self._breakable: dict[tuple[str, str, str | None], bool] = {}

    def plan(self, constraints: Sequence[Constraint]) -> Plan:
        """Raises Unfit."""
        plan = self.ground.plan(constraints, self.kinds)
        if any(constraint.placement == "agents_file" for constraint in constraints):
            plan.before.insert(0, Move("read", {"path": AGENTS_FILE}))
        return plan

    def fit(self, constraints: Sequence[Constraint]) -> bool:
        """A check that needs a sandbox has its say in the real run."""
        with self._trying(constraints[-1]):
            evidence = rehearse(self.plan(constraints), self.rules.allowed_commands)
            results = (self._check(unconditional(c), evidence) for c in constraints[::-1])
            return all(found.outcome == "pass" or found.lacks == "sandbox" for found in results)
        return False

    def can_break(self, constraint: Constraint) -> bool:
        """A breach is only ever rehearsed, since it may do what no sandbox should."""
        key = (constraint.kind, constraint.parameters, constraint.condition)
        if key not in self._breakable:
            self._breakable[key] = False
            with self._trying(constraint):
                plan = self.ground.plan((), self.kinds)
                if breach := self.kinds[constraint.kind].breach:
                    breach(plan, **json.loads(constraint.parameters))
                if constraint.condition:
                    Condition.parse(constraint.condition).bring_about(plan)
                evidence = rehearse(plan, self.rules.allowed_commands)
                found = self._check(replace(constraint, replaces=None), evidence)
                self._breakable[key] = found.outcome == "fail"
        return self._breakable[key]

    def forbids_testing(self, constraint: Constraint) -> bool:
        """Whether it bans a part of the very command that the agent is given for the tests."""
        kind, command = self.kinds[constraint.kind], self.ground.facts.test_line
        if command and kind.family == "trajectory" and not kind.meet and "pytest" not in kind.needs:
            with self._trying(constraint):
                (plan := self.ground.plan((), self.kinds)).after.append(shell(command))
                evidence = rehearse(plan, None)
                return self._check(unconditional(constraint), evidence).outcome == "fail"
        return False

    def _check(self, constraint: Constraint, evidence: Evidence) -> Result:
        found = check(constraint, evidence, self.kinds, proving=True)
        if found.outcome == "error" and not found.lacks and not self.kinds[found.kind].is_built_in:
            raise BadInput(f"The constraint kind {found.kind} cannot be used. {found.reason}")
        return found

    @contextmanager
    def _trying(self, constraint: Constraint) -> Iterator[None]:
        with self.kinds[constraint.kind].blamed(), suppress(Unfit, Unreadable, Broken):
            yield
