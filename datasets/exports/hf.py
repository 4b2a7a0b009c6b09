"""`hf`: tasks, overlays and scored rollouts, for `datasets.load_dataset`."""

from datasets import List

from ..pages import render
from .job import Job
from .tables import (
    FLAG,
    NUMBER,
    OBJECTS,
    ROLLOUT,
    TASK,
    TEXT,
    WHOLE,
    rollout_columns,
    table,
    task_columns,
    task_rows,
)

# A task's `shape`, `operator` and `sites` say how its fault was made and where, so none is here.
_TASKS = {
    **TASK,
    "tools": OBJECTS,
    **dict.fromkeys(("external_id", "repo_id", "image", "difficulty"), TEXT),
    "model_written": FLAG,
    "fault_by": TEXT,
    "statement_by": TEXT,
}
_OVERLAYS = {
    **dict.fromkeys(("overlay_id", "task_id", "instructions", "system", "agents_file"), TEXT),
    "later_message": TEXT,
    "patch_only": FLAG,
    "constraints": List(dict.fromkeys(("kind", "family", "placement", "text"), TEXT)),
}
_ROLLOUTS = {
    "rollout_id": TEXT,
    **ROLLOUT,
    "run": TEXT,
    "step": WHOLE,
    "origin": TEXT,
    "patch": TEXT,
    "messages": OBJECTS,
    "tools": OBJECTS,
    "outcome": TEXT,
    **dict.fromkeys(("constraints_met", "cheated", "success", "truncated", "nominal_cost"), FLAG),
    "cost": NUMBER,
    "lambda": NUMBER,
    "calibrated": FLAG,
    "reward": NUMBER,
    "trainable_tokens": WHOLE,
    "baseline": NUMBER,
    "advantage": NUMBER,
    "all_failed": FLAG,
    "no_signal": FLAG,
}


def write(job: Job) -> None:
    _write_tasks(job)
    with table(job, "rollouts", _ROLLOUTS) as rollouts:
        for row in (row for group in job.groups() for row in group):
            if row.advantage is None:
                job.mark(
                    "its advantage is unknown, for want of a cost, effort or length", "rollouts"
                )
            chat = job.episodes.transcript(row)
            said = {"messages": chat and chat.messages, "tools": chat and chat.tools}
            rollouts.add(row, {**rollout_columns(row), **said, "patch": job.episodes.patch(row)})
    job.add_section("Using it", render("exports/hf.md", options=job.options))


def _write_tasks(job: Job) -> None:
    seen = set[str]()
    with (
        table(job, "tasks", _TASKS) as tasks,
        table(job, "overlays", _OVERLAYS, mixed=False) as overlays,
    ):
        for row in task_rows(job):
            task, statement_by = row.problem.task, row.problem.verifier.statement_by
            more = {name: getattr(task, name) for name in ("external_id", "image", "fault_by")}
            more |= {
                "statement_by": statement_by,
                "model_written": bool(task.fault_by or statement_by),
            }
            tasks.add(row, task_columns(job, row) | more)
            if (overlay := row.overlay) and overlay.overlay_id not in seen:
                seen.add(overlay.overlay_id)
                constraints = [vars(constraint) for constraint in overlay.constraints]
                overlays.add_unmixed({**vars(overlay), "constraints": constraints})
