"""The `show` and `checkout` operations. They change nothing in the store."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..environments.git import write_repository
from ..environments.workbench import Workbench
from ..verifiers.briefs import submission_of
from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.presenting import needs_trajectory, prompt, shown_tree
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput
from ..warehouse.layout import require_vacant
from ..warehouse.records import Overlay
from .context import Context, log


@dataclass(frozen=True)
class Checkout:
    task_id: str
    overlay_id: str | None
    verifier_version: int
    folder: Path
    commit: str  # the one that `folder` has
    prompt: str
    system: str | None  # the overlay's addition to the system prompt
    later_message: str | None  # to be sent as the user, after the agent's first reply
    submission: Literal["patch", "answer", "script"]
    needs_trajectory: bool  # a patch alone cannot show that the overlay is met
    python: str | None  # a shell command that starts Python in `folder` with the library importable
    test_command: str | None  # a shell command that runs the visible tests in `folder`
    image: str | None  # for a task that runs in its own; `folder` is then its working folder


def show(context: Context, name: str) -> dict[str, Any]:
    """`name` is an id or the start of one; TASK@VERSION is a verifier."""
    prefix, is_verifier, version = name.partition("@")
    if not is_verifier:
        kind, found = context.resolve(prefix, "task", "rollout", "overlay", "case", "finding")
        if not (rows := context.fetch(f"show_{kind}", id=found)):
            raise BadInput(f"That {kind} is from an interrupted run. Run the command again.")
        return {"record": kind, **rows[0]}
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
) -> tuple[Problem | ImageProblem, Overlay | None]:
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
    return context.problem(task_id), overlay


def checkout(context: Context, task: str, folder: Path, overlay_id: str | None) -> Checkout:
    problem, overlay = task_with_overlay(context, task, overlay_id)
    require_vacant(folder)
    if author := problem.task.fault_by:
        log.warning(
            "%s wrote this task's fault. What you run in the folder has no sandbox.", author
        )
    folder = folder.resolve()
    installed = problem.bench.environment.installed if isinstance(problem, Problem) else ()
    write_repository(shown_tree(problem.start, overlay), folder, excluded=(*installed, "junit.xml"))
    python, tests = (
        _commands(problem.bench, folder) if isinstance(problem, Problem) else (None, None)
    )
    return Checkout(
        task_id=problem.task.task_id,
        overlay_id=overlay and overlay.overlay_id,
        verifier_version=problem.verifier.verifier_version,
        folder=folder,
        commit=(folder / ".git/refs/heads/main").read_text().strip(),
        needs_trajectory=bool(overlay and needs_trajectory(overlay)),
        prompt=prompt(problem.verifier.statement, overlay),
        system=overlay and overlay.system,
        later_message=overlay and overlay.later_message,
        submission=submission_of(problem.task),
        python=python,
        test_command=tests,
        image=problem.task.image,
    )


def _commands(bench: Workbench, folder: Path) -> tuple[str | None, str]:
    """Also gives the folder what set-up installed, where git will not see it."""
    environment = bench.environment
    if environment.test_command is not None:
        if environment.installed:
            shutil.copytree(bench.folder / "installed", folder, symlinks=True, dirs_exist_ok=True)
        variables = 'JUNIT_XML="$PWD/junit.xml" PATH="$PWD/node_modules/.bin:$PATH"'
        return None, f"{variables} sh -c {shlex.quote(environment.test_command)}"
    search_path = [*(folder / root for root in bench.import_roots), bench.folder / "site"]
    python = (
        f"PYTHONHASHSEED=0 PYTHONPATH={shlex.quote(':'.join(map(str, search_path)))} "
        f"{shlex.quote(str(bench.runtime / 'bin/python'))}"
    )
    return python, bench.test_line(python)
