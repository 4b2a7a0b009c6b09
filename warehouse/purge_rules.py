"""What a purge does to each table. A table without a rule stops it, and fails a test."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from . import records as r

REMOVED = "[Removed by a purge.]"
# A user's own expectation may have observed anything, such as a column's distinct values.
_SAW_TEXT = re.compile(r"It saw (?!-?[\d.]+(e[-+]\d+)?\.(\s|$))")

Row = dict[str, Any]


class Mentions:
    """Tells whether a text names a repository, or one of its tasks, rollouts and so on."""

    def __init__(
        self, names: Collection[str], ids: Collection[str], others: Collection[str]
    ) -> None:
        """`others` are other repositories' names, of which one may contain one of `names`."""
        self.ids = {name.lower() for name in ids}
        longer = [other for other in others if any(name in other for name in names)]
        choices = (
            f"({_spellings(name)})" if name in names else _spellings(name)
            for name in sorted({*names, *longer}, key=len, reverse=True)
        )
        self._names = re.compile(rf"(?i)(?<![^\W_])(?:{'|'.join(choices)})(?![^\W_])")

    def __call__(self, text: str | None) -> bool:
        words = re.findall(r"[\w./-]*\w|\w+", (text or "").lower())
        words += [piece for word in words for piece in re.split("[/.]", word)]
        return any(word in self.ids and not word.isdecimal() for word in words) or any(
            found.lastindex for found in self._names.finditer(text or "")
        )

    def cleared(self, text: str | None) -> str | None:
        return REMOVED if self(text) or _SAW_TEXT.search(text or "") else text


def _spellings(name: str) -> str:
    return "[-_.]+".join(map(re.escape, name.split("-")))


@dataclass(frozen=True)
class Owned:
    """A row goes if one of these columns has an id of this kind from `queries/purge/ids.sql`."""

    by: dict[str, str]
    # Stored before its owner, so a kill can leave it without one. Then it may be any repository's.
    before: tuple[str, str] | None = None


@dataclass(frozen=True)
class Shared:
    """A row may be about several repositories. `cleared` gives what stays of it."""

    cleared: Callable[[Row, Mentions], Row | None]


@dataclass(frozen=True)
class Kept:
    why: str


def _bad_row(row: Row, mentions: Mentions) -> Row | None:
    return None if any(mentions(row[name]) for name in r.BadRow.KEY) else row


def _run_event(row: Row, mentions: Mentions) -> Row:
    return row | {"problems": row["problems"] and list(map(mentions.cleared, row["problems"]))}


def _validation(row: Row, mentions: Mentions) -> Row:
    return row | {"reasons": row["reasons"] and list(map(mentions.cleared, row["reasons"]))}


def _check(row: Row, mentions: Mentions) -> Row:
    lists = ("offenders", "offender_tasks", "offender_reasons")
    stay = [
        (name, task_id, why)
        for name, task_id, why in zip(*(row[column] or () for column in lists), strict=True)
        if mentions.ids.isdisjoint((name.lower(), task_id.lower()))
        if row["subject"] != "pool" or not (mentions(name) or mentions(why))
    ]
    texts = {name: mentions.cleared(row[name]) for name in ("observed", "error")}
    return row | texts | {name: [offence[at] for offence in stay] for at, name in enumerate(lists)}


_OF_ENVIRONMENT = Owned({"environment_id": "environment"}, ("environment_id", "lost_environment"))
_OF_TASK = Owned({"task_id": "task"})
_OF_ROLLOUT = Owned({"rollout_id": "rollout"}, ("rollout_id", "lost_rollout"))
_OF_EPISODE = Owned({"episode_id": "episode"}, ("episode_id", "lost_episode"))
_OF_FINDING = Owned({"finding_id": "finding"})
_COUNTS = Kept("It has only numbers, which are over all repositories.")

RULES: dict[type[r.Record], Owned | Shared | Kept] = {
    r.Environment: Owned({"environment_id": "environment"}),
    r.SourceEvent: Owned({"environment_id": "build"}),
    r.Intake: Owned({"repo_id": "repository"}),
    **dict.fromkeys((r.BaselineTest, r.FunctionCoverage, r.Case), _OF_ENVIRONMENT),
    **dict.fromkeys((r.Task, r.ParkedTask, r.TaskEvent, r.LookAhead, r.Recheck), _OF_TASK),
    r.Verifier: Owned({"task_id": "task"}, ("task_id", "lost_task")),
    r.Rejection: Owned(
        {"environment_id": "environment", "candidate_id": "task", "source": "source"}
    ),
    r.Writing: Owned({"repo_id": "repository", "task_id": "task"}),
    r.SplitEvent: Owned({"unit": "unit"}),
    r.Overlay: _OF_TASK,
    r.Witness: Owned({"overlay_id": "overlay"}, ("overlay_id", "lost_overlay")),
    **dict.fromkeys((r.Rollout, r.ParkedRollout, r.Report, r.Verdict, r.Audit), _OF_ROLLOUT),
    **dict.fromkeys((r.ConstraintResult, r.UnaskedResult), _OF_ROLLOUT),
    **dict.fromkeys((r.GivenReward, r.Divergence), _OF_ROLLOUT),
    **dict.fromkeys((r.Step, r.Call, r.Transcript), _OF_EPISODE),
    r.Finding: Owned({"finding_id": "finding"}, ("rollout_id", "lost_rollout")),
    **dict.fromkeys((r.Review, r.Judgement), _OF_FINDING),
    r.QuarantineEvent: Owned({"task_id": "task", "id": "rollout"}),
    r.BadRow: Shared(_bad_row),
    r.RunEvent: Shared(_run_event),
    r.Validation: Shared(_validation),
    r.Check: Shared(_check),
    **dict.fromkeys((r.Round, r.Target, r.Calibration, r.BaselineChoice), _COUNTS),
    r.Checkpoint: Kept("It is the user's word on a model."),
    r.Exclusion: Kept("It is a name from the settings, and none is ever taken back."),
    r.HeldOutKind: Kept("It is about a kind of constraint."),
    r.Exported: Kept("It says where copies are."),
    r.Purge: Kept("It is what refuses the repository."),
}
