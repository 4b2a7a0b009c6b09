"""The vocabulary: one frozen record for each stored table.

A record's annotations are its Arrow schema. `KEY` names the fields that identify a row; a row whose
key is already stored is not stored again. What can change is an event with a `sequence`.
"""

from .base import RECORDS, Record
from .environments import BaselineTest, Case, Environment, FunctionCoverage, SourceEvent
from .rollouts import (
    Audit,
    Calibration,
    Check,
    Checkpoint,
    ConstraintOutcome,
    ConstraintResult,
    Finding,
    FindingKind,
    Outcome,
    Rollout,
    Step,
    Verdict,
)
from .tasks import (
    Asset,
    BadRow,
    Constraint,
    Exclusion,
    Overlay,
    ParkedTask,
    Rejection,
    Site,
    SplitEvent,
    Status,
    Target,
    Task,
    TaskEvent,
    Verifier,
)

__all__ = [
    "RECORDS",
    "Asset",
    "Audit",
    "BadRow",
    "BaselineTest",
    "Calibration",
    "Case",
    "Check",
    "Checkpoint",
    "Constraint",
    "ConstraintOutcome",
    "ConstraintResult",
    "Environment",
    "Exclusion",
    "Finding",
    "FindingKind",
    "FunctionCoverage",
    "Outcome",
    "Overlay",
    "ParkedTask",
    "Record",
    "Rejection",
    "Rollout",
    "Site",
    "SourceEvent",
    "SplitEvent",
    "Status",
    "Step",
    "Target",
    "Task",
    "TaskEvent",
    "Verdict",
    "Verifier",
]
