"""Refreshes, and what they have taken in."""

from dataclasses import dataclass
from typing import Literal

from .base import Record

RunState = Literal["running", "succeeded", "fell_short", "failed", "interrupted", "skipped"]


@dataclass(frozen=True, kw_only=True)
class RunEvent(Record):
    """A refresh has begun, or has ended like this."""

    TABLE = "run_events"
    KEY = ("run_id", "sequence")

    run_id: str  # Prefect's id of the flow run
    sequence: int
    name: str
    started_by: Literal["command", "schedule", "prefect"]
    stages: tuple[str, ...]
    state: RunState
    problems: tuple[str, ...] = ()
    url: str | None = None
    # The rest is known once it has ended, of the stages that ran.
    sources_built: int | None = None
    sources_failed: int | None = None
    new_tasks: int | None = None
    new_overlays: int | None = None
    new_rollouts: int | None = None
    new_verifiers: int | None = None
    rechecked: int | None = None
    newly_quarantined: int | None = None
    pool: int | None = None
    gate_passed: bool | None = None
    export: str | None = None
    retries: int | None = None


@dataclass(frozen=True, kw_only=True)
class Intake(Record):
    """A refresh has made tasks of what was new in a source at this point."""

    TABLE = "intakes"
    KEY = ("source", "environment_id", "commit")

    source: str
    environment_id: str
    commit: str | None
    repo_id: str
