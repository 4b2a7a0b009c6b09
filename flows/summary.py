"""What a refresh did."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..api.adding import Added
from ..api.exporting import Export
from ..api.growing import Growth
from ..api.hardening import Hardening
from ..api.validating import Gate

STAGES = ("build", "grow", "overlay", "rollout", "harden", "validate", "export")


@dataclass
class Summary:
    """A stage that did not run leaves its fields at None."""

    added: Added | None = None
    seeded: int | None = None
    growth: Growth | None = None
    new_overlays: int | None = None
    new_rollouts: int | None = None
    unsampled: dict[str, str] = field(default_factory=dict)  # why a checkpoint fell short
    hardening: Hardening | None = None
    gate: Gate | None = None
    report: Path | None = None
    export: Export | None = None
    unexported: str | None = None  # why there is none, though the gate passed
    seconds: dict[str, float] = field(default_factory=dict)
    # The whole workspace, as it is afterwards.
    totals: dict[str, int] = field(default_factory=dict)
    funnel: dict[str, int] = field(default_factory=dict)
    solve_rates: list[dict[str, Any]] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        has_grown = self.growth is None or self.growth.reached
        fell_short = bool(self.unsampled or self.unexported)
        return has_grown and not fell_short and (self.gate is None or self.gate.passed)
