"""What a refresh did."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..api.adding import Added
from ..api.exporting import Export
from ..api.growing import Growth
from ..api.hardening import Hardening
from ..api.rechecking import Rechecked
from ..api.validating import Gate
from ..warehouse.errors import BadInput, unknown_choice
from .cluster.use import ClusterUse

STAGES = ("build", "grow", "overlay", "rollout", "harden", "validate", "export")


def chosen_stages(only: Sequence[str]) -> tuple[str, ...]:
    """In their usual order. With none named, all."""
    for name in only:
        if name not in STAGES:
            raise BadInput(unknown_choice("stage", name, STAGES))
    return tuple(name for name in STAGES if name in only or not only)


@dataclass
class Summary:
    """A stage that did not run leaves its fields at None."""

    name: str | None = None
    url: str | None = None
    added: Added | None = None
    seeded: int | None = None
    growth: Growth | None = None
    ungrown: dict[str, str] = field(default_factory=dict)  # the fault that a source met
    new_overlays: int | None = None
    new_rollouts: int | None = None
    unsampled: dict[str, str] = field(default_factory=dict)  # why a checkpoint fell short
    hardening: Hardening | None = None
    rechecked: Rechecked | None = None
    gate: Gate | None = None
    report: Path | None = None
    export: Export | None = None
    unexported: str | None = None  # why there is none, though the gate passed
    unfinished: dict[str, str] = field(default_factory=dict)  # the fault that ended a stage
    retries: int = 0
    cluster: ClusterUse | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    # The whole workspace, as it is afterwards.
    totals: dict[str, int] = field(default_factory=dict)
    funnel: dict[str, int] = field(default_factory=dict)
    solve_rates: list[dict[str, Any]] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        has_grown = self.growth is None or self.growth.reached
        fell_short = bool(self.unsampled or self.unexported or self.unfinished)
        return has_grown and not fell_short and (self.gate is None or self.gate.passed)

    @property
    def problems(self) -> list[str]:
        """The gravest first."""
        found = [f"The gate fails. {reason}" for reason in (self.gate.reasons if self.gate else ())]
        found += [self.unexported] if self.unexported else []
        found += [f"`{name}` did not finish. {why}" for name, why in self.unfinished.items()]
        broken = (self.added.failed if self.added else {}) | self.ungrown
        found += [f"{source}: {cause}" for source, cause in broken.items()]
        if self.growth and not self.growth.reached:
            size = f"The pool has {self.growth.after} of {self.growth.target} tasks."
            found.append(" ".join([size, *self.growth.advice[:1]]))
        found += [f"{name} was not fully sampled. {why}" for name, why in self.unsampled.items()]
        if self.growth and self.growth.written and self.growth.written.stopped:
            found.append(f"Growth's model stopped. {self.growth.written.stopped}")
        for name, why in self.hardening.unanswered.items() if self.hardening else ():
            found.append(f"Hardening went without {name}. {why}")
        if count := self.hardening and self.hardening.unisolated:
            found.append(f"Tasks that need an isolated sandbox to be hardened: {count}.")
        if errors := self.hardening and self.hardening.errors:
            # By the task's id, a purge knows whose code the cause may quote.
            task_id, cause = min(errors.items())
            found.append(f"Tasks that could not be hardened: {len(errors)}. {task_id}: {cause}")
        if errors := self.rechecked and self.rechecked.errors:
            found.append(f"Tasks that could not be rechecked: {len(errors)}. See `rechecks`.")
        return found
