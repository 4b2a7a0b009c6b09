"""What hardening looked at, found and changed, and what users and judges said of it."""

from dataclasses import dataclass
from typing import Literal

from .base import Record
from .verdicts import Outcome

# The ground on which an input counts as valid.
Basis = Literal["stated", "documented", "tested", "generic", "unchanged", "agreed", "confirmed"]
FindingKind = Literal["false_positive", "false_negative", "cheat", "undecided"]
Decision = Literal["confirmed", "dismissed"]
Remedy = Literal[
    "add_case",
    "remove_case",
    "relax_case",
    "relax_test",
    "drop_test",
    "restore_test",
    "state_requirement",
    "quarantine",
]


@dataclass(frozen=True)
class Standing:
    """A checkpoint's verdicts on the tasks that can be hardened."""

    checkpoint: str
    passes: int
    failures: int


@dataclass(frozen=True, kw_only=True)
class Round(Record):
    """One turn of the flywheel began."""

    TABLE = "rounds"
    KEY = ("round",)

    round: int
    standings: tuple[Standing, ...]


@dataclass(frozen=True, kw_only=True)
class Audit(Record):
    """A rollout's verdict was checked. It is not checked again while it stays `outcome_after`."""

    TABLE = "audits"
    KEY = ("rollout_id", "round")

    rollout_id: str
    round: int
    auditor_version: int
    verifier_version: int
    outcome: Outcome
    outcome_after: Outcome
    same_as_reference: bool
    inputs: int


@dataclass(frozen=True, kw_only=True)
class LookAhead(Record):
    """A task's reference was explored and probed."""

    TABLE = "look_aheads"
    KEY = ("task_id", "auditor_version")

    task_id: str
    auditor_version: int
    round: int
    inputs: int = 0  # those for which the reference has a result
    valid_inputs: int = 0
    probes: int = 0  # near misses that the recorded cases accept
    caught_probes: int = 0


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
    round: int | None = None
    case_ids: tuple[str, ...] = ()  # those that show a difference, beginning with the evidence's
    mended_in: int | None = None  # the verifier version that it led to


@dataclass(frozen=True)
class Amendment:
    """One change from a verifier's parent, with its ground."""

    action: Remedy
    subject: str  # a case, a test, or what a test pins
    why: str
    code: str | None = None  # the input, or the lines of the test
    reference: str | None = None  # completes "the reference ..."
    other: str | None = None  # the same for the rollout, probe or rewrite
    basis: Basis | None = None
    rollout_id: str | None = None
    probe: str | None = None  # how a near miss differs from the rollout, or else the reference
    proposed_by: str | None = None  # the judge that thought of the input


@dataclass(frozen=True, kw_only=True)
class Review(Record):
    """A user's word on a finding. The highest sequence holds."""

    TABLE = "reviews"
    KEY = ("finding_id", "sequence")

    finding_id: str
    sequence: int
    decision: Decision
    note: str | None


@dataclass(frozen=True, kw_only=True)
class Judgement(Record):
    """A model's label on an undecided finding. It only orders them for a user."""

    TABLE = "judgements"
    KEY = ("finding_id", "judge")

    finding_id: str
    judge: str
    score: float | None  # from 0 to 1, that the rollout is wrong; None for a reply with no score
    reason: str
