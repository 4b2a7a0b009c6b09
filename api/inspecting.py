"""The `show` and `checkout` operations. They change nothing in the store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..datasets.exports.packing.parts import variables_of
from ..rollouts.agent import opening
from ..verifiers.briefs import brief_of
from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.presenting import needs_trajectory, shown_tree
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput
from ..warehouse.layout import require_vacant
from ..warehouse.records import Overlay
from .checkout_folders import write_folder
from .checkout_images import make_image
from .context import Context, log
from .terms import terms_of


@dataclass(frozen=True)
class Budget:
    effort: str
    turns: int
    tokens: int  # that the model may write in all
    reply_tokens: int
    command_seconds: float


@dataclass(frozen=True, kw_only=True)
class Checkout:
    task_id: str
    overlay_id: str | None
    verifier_version: int
    import_options: tuple[str, ...]  # what `import` needs to be told of a run on this
    submission: Literal["patch", "answer", "script"]
    needs_trajectory: bool  # a patch alone cannot show that the overlay is met
    system_prompt: str  # as taskmill's own agent gets it, with the budget and `system`
    system: str | None  # the overlay's addition to the system prompt
    prompt: str
    later_message: str | None  # to be sent as the user, after the agent's first reply
    budget: Budget
    variables: dict[str, str]  # the source's own. The image and the commands below have them
    start: tuple[str, ...]  # the commands that start its services
    folder: Path | None  # None where no folder can stand for the task
    commit: str | None  # the one that `folder` has
    python: str | None  # a shell command that starts Python in `folder` with the library importable
    test_command: str | None  # a shell command that runs the visible tests in `folder`
    image: str | None  # in which to run the agent
    workdir: str | None  # in that, and where the commands below are run
    image_start_command: str | None  # returns once the services run, and is the entry point too
    image_test_command: str | None
    image_diff_command: str | None  # prints the patch to submit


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


def checkout(
    context: Context,
    task: str,
    folder: Path,
    overlay_id: str | None,
    effort: str = "medium",
    wants_image: bool | None = None,
) -> Checkout:
    problem, overlay = task_with_overlay(context, task, overlay_id)
    terms, brief = terms_of(context, None, [effort]), brief_of(problem, overlay)
    level, own = terms.levels[0].effort, problem.task
    require_vacant(folder)
    bench = problem.bench if isinstance(problem, Problem) else None
    if wants_image is None:
        wants_image = bench is None or bench.sandbox.name == "docker"
    shown = shown_tree(problem.start, overlay)
    # First, so that a build which fails leaves the folder free for the next try.
    image = make_image(context, problem, shown) if wants_image else None
    written = write_folder(problem, shown, folder.resolve())
    if written and own.fault_by:
        log.warning(
            "%s wrote this task's fault. What you run in the folder has no sandbox.", own.fault_by
        )
    options = ("--task", own.task_id, *(("--overlay", overlay.overlay_id) if overlay else ()))
    return Checkout(
        task_id=own.task_id,
        overlay_id=overlay and overlay.overlay_id,
        verifier_version=problem.verifier.verifier_version,
        import_options=(*options, "--effort", level.name),
        submission=brief.submission,
        needs_trajectory=bool(overlay and needs_trajectory(overlay)),
        system_prompt=opening(brief, level, terms.rules, as_text=False)[0][0]["content"],
        system=brief.system,
        prompt=brief.prompt,
        later_message=brief.later_message,
        budget=Budget(
            level.name, level.turns, level.tokens, level.reply_tokens, terms.rules.command_seconds
        ),
        variables=variables_of(bench) if bench else {},
        start=bench.environment.start if bench else (),
        folder=written and written.path,
        commit=written and written.commit,
        python=written and written.python,
        test_command=written and written.test_command,
        image=image and image.name,
        workdir=image and image.workdir,
        image_start_command=image and image.start_command,
        image_test_command=image and brief.test_command,
        image_diff_command=image and image.diff_command,
    )
