"""The `show` and `checkout` operations. They change nothing in the store."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..environments.git import write_repository
from ..verifiers.grading import Problem
from ..verifiers.overlays import prompt
from ..warehouse.errors import BadInput
from ..warehouse.layout import require_vacant
from ..warehouse.records import Overlay
from .context import Context


@dataclass(frozen=True)
class Checkout:
    task_id: str
    overlay_id: str | None
    verifier_version: int
    folder: Path
    prompt: str
    python: str  # a shell command that starts Python in `folder` with the library importable


def show(context: Context, name: str) -> dict[str, Any]:
    """`name` is an id or the start of one; TASK@VERSION is a verifier."""
    prefix, is_verifier, version = name.partition("@")
    if not is_verifier:
        kind, found = context.resolve(prefix, "task", "rollout", "overlay", "case")
        return {"record": kind, **context.fetch(f"show_{kind}", id=found)[0]}
    _, task_id = context.resolve(prefix, "task")
    number = int(version) if version.isdecimal() and len(version) < 9 else 0
    rows = context.fetch("show_verifier", id=task_id, version=number)
    if not rows:
        raise BadInput(
            f"Task {task_id} has no verifier version {version!r}. "
            f"`taskmill show {task_id}` lists its versions."
        )
    return {"record": "verifier", **rows[0]}


def task_with_overlay(
    context: Context, task: str, overlay_id: str | None
) -> tuple[Problem, Overlay | None]:
    _, task_id = context.resolve(task, "task")
    overlay = None
    if overlay_id is not None:
        (overlay,) = context.store.read(
            Overlay, overlay_id=context.resolve(overlay_id, "overlay")[1]
        )
        if overlay.task_id != task_id:
            raise BadInput(
                f"Overlay {overlay.overlay_id} belongs to task {overlay.task_id}. "
                f"`taskmill show {task_id}` lists the overlays of {task_id}."
            )
    return context.problems([task_id])[task_id], overlay


def checkout(context: Context, task: str, folder: Path, overlay_id: str | None) -> Checkout:
    problem, overlay = task_with_overlay(context, task, overlay_id)
    require_vacant(folder)
    bench, folder = problem.bench, folder.resolve()
    search_path = [*(folder / root for root in bench.import_roots), bench.folder / "site"]
    python = (
        f"PYTHONHASHSEED=0 PYTHONPATH={shlex.quote(':'.join(map(str, search_path)))} "
        f"{shlex.quote(str(bench.runtime / 'bin/python'))}"
    )
    write_repository(problem.start, folder)
    return Checkout(
        task_id=problem.task.task_id,
        overlay_id=overlay and overlay.overlay_id,
        verifier_version=problem.verifier.verifier_version,
        folder=folder,
        prompt=prompt(problem.verifier.statement, overlay),
        python=python,
    )
