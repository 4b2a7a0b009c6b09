"""What a format's writer is given to write."""

from dataclasses import dataclass

from ...verifiers.in_image import ImageProblem
from ...verifiers.problems import Problem
from ...warehouse.records import Overlay
from ..terms import Level


@dataclass(frozen=True, kw_only=True)
class Row:
    """What every row says of its task, and of its place in the export."""

    task_id: str
    verifier_version: int
    kind: str
    source: str  # unlike the task's own, never a local path
    repo_id: str
    licence: str | None
    difficulty: str = "unmeasured"
    phase: str | None = None  # None without a mix that has phases
    repeat: int = 0  # how often a mix has given this row before


@dataclass(frozen=True, kw_only=True)
class TaskRow(Row):
    """One task at one effort level, plain or with one overlay."""

    problem: Problem | ImageProblem  # at `verifier_version`
    overlay: Overlay | None
    level: Level

    @property
    def overlay_id(self) -> str | None:
        return self.overlay and self.overlay.overlay_id


@dataclass(frozen=True, kw_only=True)
class RolloutRow(Row):
    """A rollout with a verdict of pass or fail. `Job.episodes` has what it said and did."""

    rollout_id: str
    group_id: str
    overlay_id: str | None
    episode_id: str | None
    shown_version: int | None
    checkpoint: str
    is_language_model: bool
    run: str | None
    step: int | None
    staleness: int | None  # the steps by which its run has gone on since
    effort: str | None
    origin: str
    outcome: str
    constraints_met: bool | None
    cheated: bool
    success: bool
    truncated: bool
    stop_reason: str | None
    turns: int | None
    cost: float | None
    nominal_cost: bool
    cost_penalty: float | None
    calibrated: bool | None
    reward: float | None
    trainable_tokens: int | None
    # These are of its whole group, whichever part of that is exported.
    baseline: float | None
    baseline_kind: str
    advantage: float | None
    all_failed: bool
    no_signal: bool | None
