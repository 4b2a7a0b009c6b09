"""The vocabulary: one frozen record for each stored table.

A record's annotations are its Arrow schema. `KEY` names the fields that identify a row; a row whose
key is already stored is not stored again. What can change is an event with a `sequence`.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

Status = Literal["admitted", "quarantined", "unverified"]
Outcome = Literal["pass", "fail", "error"]
ConstraintOutcome = Literal["pass", "fail", "not_applicable", "error"]
FindingKind = Literal["false_positive", "false_negative", "cheat", "undecided"]

RECORDS: list[type["Record"]] = []


@dataclass(frozen=True, kw_only=True)
class Record:
    TABLE: ClassVar[str]
    KEY: ClassVar[tuple[str, ...]]

    created_at: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        RECORDS.append(cls)


@dataclass(frozen=True, kw_only=True)
class Environment(Record):
    """A source built so that its tests run offline."""

    TABLE = "environments"
    KEY = ("environment_id",)

    environment_id: str  # the fingerprint: the tree, the Python version and the lock
    repo_id: str
    version: str
    tree_id: str  # of the source as fetched
    python: str
    lock: tuple[str, ...]
    packages: tuple[str, ...]  # the library's own folders and modules, relative to the tree
    warm_modules: tuple[str, ...] = ()  # what a warm worker may import before it forks
    test_files: tuple[str, ...] = ()  # tests within the packages whose names do not show it
    load_seconds: float = 0  # from pytest's start until it has collected the tests


@dataclass(frozen=True, kw_only=True)
class SourceEvent(Record):
    """From now on a source means this environment."""

    TABLE = "source_events"
    KEY = ("source", "sequence")

    source: str
    sequence: int
    environment_id: str


@dataclass(frozen=True, kw_only=True)
class BaselineTest(Record):
    """One of the repository's tests, as it behaves on the unchanged tree."""

    TABLE = "baseline_tests"
    KEY = ("environment_id", "test_id")

    environment_id: str
    test_id: str
    excluded: str | None  # why no verifier may require it; None for a stable pass
    seconds: float
    path: str | None  # with `line`, where its function is defined
    line: int | None
    doctest: str | None  # the docstring, for a doctest; empty for one that is a whole text file
    spawns: bool  # starts a process, whose coverage cannot be seen


@dataclass(frozen=True, kw_only=True)
class FunctionCoverage(Record):
    """What reaches one function or method of the library."""

    TABLE = "function_coverage"
    KEY = ("environment_id", "path", "line")

    environment_id: str
    path: str
    line: int
    name: str
    lines: tuple[int, ...]
    test_ids: tuple[str, ...]
    case_ids: tuple[str, ...]
    shared: bool  # ran during an import, collection or a fixture that several tests share
    touches_system: bool  # was seen to touch files, processes or sockets


@dataclass(frozen=True, kw_only=True)
class Case(Record):
    """A short program that uses the public API, and what its last statement must give."""

    TABLE = "cases"
    KEY = ("environment_id", "case_id")

    environment_id: str
    case_id: str
    origin: Literal["recorded", "generated"]
    test_id: str  # the test that it was recorded under, or that its seed was
    code: str
    expected: str  # JSON: {"value": plain data} or {"raises": qualified name}


@dataclass(frozen=True, kw_only=True)
class Task(Record):
    TABLE = "tasks"
    KEY = ("task_id",)

    task_id: str
    external_id: str | None = None
    source: str
    repo_id: str
    environment_id: str
    kind: str
    status: Status = "admitted"  # until a TaskEvent says otherwise
    operator: str
    path: str
    function: str
    start_patch: bytes  # turns the environment's tree into the one that the agent sees
    reference_patch: bytes
    edit_key: str  # equal for two tasks that break a function into the same code
    symptom_key: str  # equal for two tasks whose function misbehaves in the same way


@dataclass(frozen=True, kw_only=True)
class TaskEvent(Record):
    """From now on a task has this status and this verifier."""

    TABLE = "task_events"
    KEY = ("task_id", "sequence")

    task_id: str
    sequence: int
    status: Status
    verifier_version: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Rejection(Record):
    """A candidate that failed admission."""

    TABLE = "rejections"
    KEY = ("candidate_id",)

    candidate_id: str  # the id that the task would have had
    source: str
    environment_id: str
    kind: str
    operator: str
    path: str
    function: str
    reason: str
    detail: str | None


@dataclass(frozen=True, kw_only=True)
class Target(Record):
    """A pool size to reach, stored before growth starts so that a rerun aims at the same size."""

    TABLE = "targets"
    KEY = ("sequence",)

    sequence: int
    request: str
    base: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Verifier(Record):
    TABLE = "verifiers"
    KEY = ("task_id", "verifier_version")

    task_id: str
    verifier_version: int
    parent_version: int | None
    reason: str
    statement: str
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    case_ids: tuple[str, ...]
    shown_case_ids: tuple[str, ...]  # those that the statement gives away
    failing_case_ids: tuple[str, ...]  # recorded cases that the start tree fails


@dataclass(frozen=True)
class Constraint:
    kind: str
    parameters: str  # JSON, frozen when the overlay is made
    text: str


@dataclass(frozen=True, kw_only=True)
class Overlay(Record):
    TABLE = "overlays"
    KEY = ("overlay_id",)

    overlay_id: str
    task_id: str
    constraints: tuple[Constraint, ...]
    instructions: str  # follows the statement in the prompt
    witness_patch: bytes  # solves the task and meets every constraint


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
