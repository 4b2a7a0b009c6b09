"""What the quality gate found, what it keeps out of training, and what rechecks saw."""

from dataclasses import dataclass
from typing import Literal

from .base import Record

Subject = Literal["tasks", "verifiers", "overlays", "rollouts", "pool"]
QuarantineState = Literal["quarantined", "accepted", "released"]
RecheckOutcome = Literal["holds", "reference_fails", "start_passes", "flaky", "error"]


@dataclass(frozen=True, kw_only=True)
class Validation(Record):
    """One run of the quality gate. It is stored after its checks and its quarantine."""

    TABLE = "validations"
    KEY = ("validation",)

    validation: int
    data_id: str  # the same for the same rows under the same expectations
    parts_id: str = ""  # the same while nothing has been stored that those could depend on
    passed: bool
    reasons: tuple[str, ...]
    pool: int
    quarantined: int
    newly_quarantined: int
    released: int


@dataclass(frozen=True, kw_only=True)
class Check(Record):
    """One expectation's result in one run of the quality gate."""

    TABLE = "checks"
    KEY = ("validation", "name")

    validation: int
    name: str
    description: str
    subject: Subject
    severity: Literal["error", "warning"]
    passed: bool
    closed_gate: bool = False
    rows: int
    bad_rows: int = 0
    observed: str  # in words, with the threshold
    error: str | None = None  # why the expectation could not be worked out
    # The first of the bad rows. The three lists go side by side.
    offenders: tuple[str, ...] = ()
    offender_tasks: tuple[str, ...] = ()  # empty where a row has none
    offender_reasons: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class QuarantineEvent(Record):
    """From now on one check keeps a row out of training, or no longer does.

    It lies over a task's own status, so that neither the gate nor hardening undoes the other's.
    """

    TABLE = "quarantine_events"
    KEY = ("sequence", "check_name", "subject", "id")

    sequence: int
    check_name: str
    subject: Subject
    id: str  # a verifier goes by its task's
    task_id: str | None
    state: QuarantineState  # an accepted row stays out, and no longer counts against the gate
    reason: str
    validation: int


@dataclass(frozen=True, kw_only=True)
class Recheck(Record):
    """A task's reference and its start were graded again."""

    TABLE = "rechecks"
    KEY = ("task_id", "sequence")

    task_id: str
    sequence: int
    verifier_version: int
    outcome: RecheckOutcome
    reason: str
    runs: int  # of the reference, and as many of the start
    seconds: float
