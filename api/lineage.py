"""Reads what hardening must know of tasks' pasts, and makes a verifier the current one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..environments.patches import without_file
from ..verifiers.flywheel.past import Past, Submission
from ..verifiers.flywheel.turning import AUDITOR_VERSION
from ..verifiers.flywheel.versions import quarantine_in
from ..verifiers.overlays.presenting import AGENTS_FILE
from ..warehouse.records import TaskEvent, Verifier
from .context import Context


def pasts(
    context: Context, task_ids: Collection[str], checkpoints: Sequence[str]
) -> dict[str, Past]:
    """Only the rollouts of these checkpoints can be due for an audit."""
    ids, by_task = list(task_ids), {task_id: list[Submission]() for task_id in task_ids}
    given = {"auditor_version": AUDITOR_VERSION, "checkpoints": list(checkpoints)}
    for row in context.fetch("submissions", task_ids=ids, **given):
        row |= {name: tuple(row[name]) for name in ("failed_tests", "failed_cases")}
        if row.pop("has_agents_file"):
            row["patch"] = without_file(row["patch"], AGENTS_FILE)
        by_task[row.pop("task_id")].append(Submission(**row))
    taken_back = {
        row["task_id"]: Past((), frozenset(row["withdrawn"]), row["may_probe"])
        for row in context.fetch("withdrawals", task_ids=ids)
    }
    return {
        name: replace(taken_back.get(name, Past()), submissions=tuple(found))
        for name, found in by_task.items()
    }


def next_versions(context: Context, task_ids: Collection[str]) -> dict[str, int]:
    rows = context.fetch("next_versions", task_ids=list(task_ids))
    return {row["task_id"]: row["next_version"] for row in rows}


def promotions(
    context: Context, verifiers: Sequence[Verifier], reason: str | None = None
) -> list[TaskEvent]:
    """A task is quarantined for as long as its current version says so."""
    sequence = context.store.next_sequence(TaskEvent) if verifiers else 0
    return [
        TaskEvent(
            task_id=verifier.task_id,
            sequence=sequence,
            status="quarantined" if quarantine_in(verifier.amendments) else "admitted",
            verifier_version=verifier.verifier_version,
            reason=verifier.reason if reason is None else f"{reason} {verifier.reason}",
        )
        for verifier in verifiers
    ]
