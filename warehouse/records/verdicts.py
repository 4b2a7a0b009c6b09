"""What was made of rollouts: verdicts, findings, rewards and quality checks."""

from dataclasses import dataclass
from typing import Literal

from .base import Record

Outcome = Literal["pass", "fail", "error"]
ConstraintOutcome = Literal["pass", "fail", "not_applicable", "error"]
FindingKind = Literal["false_positive", "false_negative", "cheat", "undecided"]


@dataclass(frozen=True, kw_only=True)
class Verdict(Record):
    TABLE = "verdicts"
    KEY = ("rollout_id", "verifier_version", "attempt")

    rollout_id: str
    verifier_version: int
    attempt: int
    grader_version: int
    outcome: Outcome
    reason: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class ConstraintResult(Record):
    TABLE = "constraint_results"
    KEY = ("rollout_id", "position")

    rollout_id: str
    position: int  # in the overlay's list, since a kind may stand there twice
    kind: str
    outcome: ConstraintOutcome
    reason: str


@dataclass(frozen=True, kw_only=True)
class Audit(Record):
    """An accepted rollout was compared with the reference."""

    TABLE = "audits"
    KEY = ("rollout_id", "auditor_version")

    rollout_id: str
    auditor_version: int
    verifier_version: int
    same_as_reference: bool
    inputs: int


@dataclass(frozen=True, kw_only=True)
class Finding(Record):
    TABLE = "findings"
    KEY = ("finding_id",)

    finding_id: str
    rollout_id: str
    task_id: str | None  # None if the rollout came before its task
    verifier_version: int | None  # the version that was audited; None for one from the steps
    kind: FindingKind
    evidence: str  # JSON: why and code, with reference and rollout, or for a cheat with its place


@dataclass(frozen=True, kw_only=True)
class Calibration(Record):
    """The cost penalty for one effort level. The highest sequence is in force."""

    TABLE = "calibrations"
    KEY = ("sequence", "effort")

    sequence: int
    effort: str
    cost_penalty: float
    calibrated: bool


@dataclass(frozen=True, kw_only=True)
class Check(Record):
    """One expectation's result in one run of the quality gate."""

    TABLE = "checks"
    KEY = ("sequence", "name")

    sequence: int
    data_id: str  # the same for the same rows under the same expectations
    name: str
    subject: str
    severity: Literal["error", "warning"]
    passed: bool
    rows: int
    offenders: tuple[str, ...]
