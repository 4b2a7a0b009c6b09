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
