"""Tasks and their verifiers, and what did not become a task."""

from dataclasses import dataclass
from typing import Literal

from .base import Record
from .findings import Amendment

TASK_KINDS = ("repair", "implement", "write-tests", "question", "history", "function", "terminal")

Status = Literal["admitted", "quarantined", "unverified"]
Purpose = Literal["fault", "statement", "inputs", "ranking"]


@dataclass(frozen=True)
class Site:
    path: str
    function: str


@dataclass(frozen=True, kw_only=True)
class Task(Record):
    TABLE = "tasks"
    KEY = ("task_id",)

    task_id: str
    external_id: str | None = None
    source: str
    repo_id: str
    environment_id: str | None  # None for a task that runs in an image of its own
    image: str | None = None  # that image's id
    image_digest: str | None = None  # NAME@DIGEST, by which it can be pulled
    kind: str
    shape: str  # the kind, or for `repair` and `implement` which sort of it
    status: Status = "admitted"  # until a TaskEvent says otherwise
    operator: str | None = None
    fault_by: str | None = None  # the checkpoint whose code is in the start tree
    writing_id: str | None = None  # and its reply
    sites: tuple[Site, ...] = ()  # the functions that the task is about, the chief one first
    start_patch: bytes = b""  # turns the environment's tree into the one that the agent sees
    reference_patch: bytes | None = None
    reference_text: str | None = None  # an answer or a script, where that is the submission
    reference_lines: int | None = None  # added and removed
    reference_functions: int | None = None
    reference_files: int | None = None
    preconditions: str | None = None  # assertions on a function task's arguments
    keys: tuple[str, ...]  # two tasks that share one are near-duplicates

    @property
    def has_foreign_code(self) -> bool:
        """Code that is not from a source of the user's: imported, or written by a model."""
        return self.external_id is not None or self.fault_by is not None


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
class ParkedTask(Record):
    """An imported task that is not in the pool. A later import may yet admit it."""

    TABLE = "parked_tasks"
    KEY = ("task_id", "sequence")

    task_id: str
    sequence: int
    external_id: str
    source: str
    repo_id: str
    kind: str
    status: Status
    reason: str
    statement: str
    reference_patch: bytes | None
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    preconditions: str | None
    duplicate_of: str | None = None  # the task to which its exclusion passes
    original: str  # JSON: all that was read, with the fields that have no column


@dataclass(frozen=True, kw_only=True)
class BadRow(Record):
    """A row of an imported file that could not be read."""

    TABLE = "bad_rows"
    KEY = ("file", "place", "reason")

    file: str
    place: str  # "line 3", or "row 3" in a file that has no lines
    reason: str


@dataclass(frozen=True, kw_only=True)
class Rejection(Record):
    """A candidate that failed admission."""

    TABLE = "rejections"
    KEY = ("candidate_id",)

    candidate_id: str  # the id that the task would have had, or that of a model's reply
    source: str
    environment_id: str | None
    kind: str
    shape: str
    operator: str | None = None
    path: str | None = None
    function: str | None = None
    commit: str | None = None
    reason: str
    detail: str | None


@dataclass(frozen=True, kw_only=True)
class Writing(Record):
    """A request to a model, and its reply. It is stored before use, to be paid for once."""

    TABLE = "writings"
    KEY = ("writing_id",)

    writing_id: str
    checkpoint: str
    purpose: Purpose
    repo_id: str
    task_id: str | None  # None for a fault
    prompt: str
    reply: str = ""
    cut_short: str | None = None  # why the reply is not whole
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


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
class SplitEvent(Record):
    """From now on a repository, or one `function` task, is on this side."""

    TABLE = "split_events"
    KEY = ("unit", "sequence")

    unit: str
    sequence: int
    split: Literal["train", "held_out"]


@dataclass(frozen=True, kw_only=True)
class Exclusion(Record):
    """A repository or task that never reaches training, whatever later settings say."""

    TABLE = "exclusions"
    KEY = ("name",)

    name: str  # in lower case


@dataclass(frozen=True)
class Asset:
    """A file that only the grader sees."""

    path: str
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Verifier(Record):
    TABLE = "verifiers"
    KEY = ("task_id", "verifier_version")

    task_id: str
    verifier_version: int
    parent_version: int | None
    reason: str
    statement: str
    statement_by: str | None = None  # the checkpoint that wrote its title and opening
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    case_ids: tuple[str, ...] = ()
    shown_case_ids: tuple[str, ...] = ()  # those that the statement gives away
    failing_case_ids: tuple[str, ...] = ()  # recorded cases that the start tree fails
    variants: tuple[bytes, ...] = ()  # patches to the library that submitted tests must catch
    answer: str | None = None  # a Python literal
    assets: tuple[Asset, ...] = ()  # a terminal task's own tests and settings
    weak: bool = False  # the code under test could write the result that is read
    test_patch: bytes = b""  # turns the environment's tests into the ones that are run
    statement_version: int = 1  # the version that brought this statement
    ancestors: tuple[int, ...] = ()  # oldest first
    round: int | None = None  # None unless hardening proposed it
    amendments: tuple[Amendment, ...] = ()
