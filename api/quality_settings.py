"""The settings of the quality gate."""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from ..datasets.quality.rules import RULES, Rule, Severity
from ..warehouse.errors import unknown_choice
from ..warehouse.records import Subject
from .setting_types import Amount, Section, Share


class CheckSettings(Section):
    severity: Severity | None = None
    min: float | None = None
    max: float | None = None
    max_bad_share: Share | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, given: Any) -> Any:
        return {"severity": given} if isinstance(given, str) else given

    @classmethod
    def of(cls, rule: Rule) -> "CheckSettings":
        low, high = (rule.arguments.get(name) for name in ("min_value", "max_value"))
        return cls(severity=rule.severity, min=low, max=high, max_bad_share=rule.max_bad_share)


class OwnExpectation(Section):
    expectation: str
    """Any of Great Expectations' for pandas, such as "ExpectColumnValuesToBeBetween"."""
    arguments: dict[str, Any] = {}
    """Its arguments, such as { column = "reference_lines", max_value = 40 }."""
    subject: Subject = "tasks"
    """tasks, verifiers, overlays or rollouts, whose bad rows are quarantined. Or pool."""
    query: str | None = None
    """SQL that gives the rows, with the subject's id column. Without it, the subject's frame."""
    description: str | None = None
    """What it expects, in words."""
    severity: Severity = "error"
    """error, warning or off."""
    max_bad_share: Share | None = None
    """Its own limit, in place of the gate's."""


class QualitySettings(Section):
    max_bad_share: Share = 0.1
    """The gate fails when more of the tasks, of the overlays or of the rollouts are bad."""
    counts_for_days: Annotated[float, Field(ge=0, le=36_500)] = 7
    """How long a quarantined row still counts as bad once the gate has passed with it."""
    recheck: Annotated[int, Field(ge=0)] = 20
    """The old tasks whose reference and start each refresh runs again, to find drift."""
    recheck_after_hours: Amount = 12
    """A task that was admitted or rechecked more recently is not due."""
    recheck_repeats: Annotated[int, Field(ge=2, le=100)] = 3
    """The runs that tell a flaky task from a broken one, when a recheck is a surprise."""
    checks: dict[str, CheckSettings] = Field(default={}, validate_default=True)
    """Each check's severity (error, warning or off) and thresholds. `NAME = "off"` is short."""
    expectations: dict[str, OwnExpectation] = {}
    """An expectation of your own, by a name."""

    @field_validator("checks")
    @classmethod
    def _with_defaults(cls, given: dict[str, CheckSettings]) -> dict[str, CheckSettings]:
        every = {name: CheckSettings.of(rule) for name, rule in RULES.items()}
        for name, own in given.items():
            if name not in RULES:
                raise ValueError(unknown_choice("check", name, RULES))
            every[name] = merged = every[name].model_copy(update=own.model_dump(exclude_none=True))
            if not RULES[name].has_bounds and (own.min, own.max) != (None, None):
                raise ValueError(f"{name} has no min or max. It has severity and max_bad_share.")
            if merged.min is not None and merged.max is not None and merged.min > merged.max:
                raise ValueError(f"{name} has min {merged.min:g}, above its max {merged.max:g}.")
            if RULES[name].subject == "pool" and own.max_bad_share is not None:
                raise ValueError(f"{name} is about the whole pool, and has no max_bad_share.")
        return every

    @field_validator("expectations")
    @classmethod
    def _with_free_names(cls, given: dict[str, OwnExpectation]) -> dict[str, OwnExpectation]:
        for name, own in given.items():
            if name in RULES:
                raise ValueError(f"{name} is a built-in check. Give yours another name.")
            if not re.fullmatch(r"[\w-]+", name):
                raise ValueError(f"{name!r} is no name. Use letters, digits, _ and -.")
            if own.subject == "pool" and own.max_bad_share is not None:
                raise ValueError(f"{name} is about the whole pool, and has no max_bad_share.")
        return given

    def rules(self) -> list[Rule]:
        """Those that are not off."""
        found = []
        for name, own in self.checks.items():
            bounds = {"min_value": own.min, "max_value": own.max}
            given = {key: bound for key, bound in bounds.items() if bound is not None}
            arguments = {**RULES[name].arguments, **given}
            chosen = {"severity": own.severity, "max_bad_share": own.max_bad_share}
            found.append(replace(RULES[name], arguments=arguments, **chosen))
        for name, own in self.expectations.items():
            fields = own.model_dump()
            fields["description"] = own.description or name
            found.append(Rule(name=name, why=None, is_custom=True, **fields))
        return [rule for rule in found if rule.severity != "off"]
