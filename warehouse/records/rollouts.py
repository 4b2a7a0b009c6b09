"""Attempts at tasks, and what was made of them."""

from dataclasses import dataclass
from typing import Literal

from .base import Record

Outcome = Literal["pass", "fail", "error"]
ConstraintOutcome = Literal["pass", "fail", "not_applicable", "error"]
FindingKind = Literal["false_positive", "false_negative", "cheat", "undecided"]


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Record):
    TABLE = "checkpoints"
    KEY = ("checkpoint",)

    checkpoint: str
    is_language_model: bool
    description: str


@dataclass(frozen=True, kw_only=True)
class Rollout(Record):
    TABLE = "rollouts"
    KEY = ("rollout_id",)

    rollout_id: str
    group_id: str
    group_index: int
    task_id: str
    overlay_id: str | None
    checkpoint: str
    effort: str
    shown_version: int
    patch: bytes
    final_message: str | None = None
    truncated: bool = False
    turns: int | None = None
    prompt_tokens: int | None = None
    trainable_tokens: int | None = None
    cost_usd: float | None = None
    nominal_cost: bool = False  # the tokens and prices are stand-ins, not a model's
    seconds: float | None = None
    reported_success: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Step(Record):
    """One turn of a rollout. Kept apart so that summary queries never read transcripts."""

    TABLE = "steps"
    KEY = ("rollout_id", "step")

    rollout_id: str
    step: int
    tool: str
    action: str
    observation: str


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
    task_id: str
    verifier_version: int  # the version that was audited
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
