"""Constraints laid over tasks, the proof that they can be met, and how rollouts fared."""

from dataclasses import dataclass
from typing import Literal

from .base import Record
from .rollouts import Action

Placement = Literal["statement", "system", "agents_file"]
ConstraintOutcome = Literal["pass", "fail", "not_applicable", "error"]


@dataclass(frozen=True)
class Constraint:
    kind: str
    family: str
    parameters: str  # JSON, frozen when the overlay is made
    text: str
    placement: Placement = "statement"
    condition: str | None = None  # JSON: when it applies. `text` says so too
    # What stands at the placement instead, if it is a later message that brings `text`.
    replaces: str | None = None


@dataclass(frozen=True, kw_only=True)
class Overlay(Record):
    TABLE = "overlays"
    KEY = ("overlay_id",)

    overlay_id: str
    task_id: str
    constraints: tuple[Constraint, ...]
    instructions: str | None = None  # follows the statement in the prompt
    system: str | None = None  # ends the system prompt
    agents_file: str | None = None  # is in the start tree as AGENTS.md
    later_message: str | None = None  # from the user, after the agent's first reply
    patch_only: bool = False  # it suits a harness that takes one prompt and returns a patch
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Witness(Record):
    """An episode built from the reference. The latest under a task's current verifier counts."""

    TABLE = "witnesses"
    KEY = ("overlay_id", "sequence")

    overlay_id: str
    sequence: int = 1
    verifier_version: int
    checkers: str  # a digest of the versions of its constraints' checks
    holds: bool  # it solves the task and meets every constraint, and each of those can be broken
    reason: str
    patch: bytes = b""
    steps: tuple[Action, ...] = ()
    final_message: str | None = None
    branch: str | None = None
    commits: tuple[str, ...] | None = None
    tree_status: str | None = None
    seconds: float = 0


@dataclass(frozen=True, kw_only=True)
class HeldOutKind(Record):
    """No overlay with a constraint of this kind reaches training, whatever later settings say."""

    TABLE = "held_out_kinds"
    KEY = ("kind",)

    kind: str


@dataclass(frozen=True, kw_only=True)
class ConstraintResult(Record):
    """The highest attempt holds."""

    TABLE = "constraint_results"
    KEY = ("rollout_id", "position", "attempt")

    rollout_id: str
    position: int  # in the overlay's list, since a kind may stand there twice
    attempt: int = 1
    kind: str
    checker_version: int | None = None  # None for an unknown kind
    outcome: ConstraintOutcome
    reason: str
    lacks: str | None = None  # the part of a trajectory that the check needs and the rollout lacks


@dataclass(frozen=True, kw_only=True)
class UnaskedResult(Record):
    """How a rollout that was shown no overlay would have fared under a constraint."""

    TABLE = "unasked_results"
    KEY = ("rollout_id", "kind", "checker_version")

    rollout_id: str
    kind: str
    checker_version: int
    parameters: str | None  # None if the kind does not suit the task
    outcome: ConstraintOutcome
