"""The `grade` operation for one submission, which stores nothing."""

from dataclasses import dataclass
from pathlib import Path

from ..environments.pools.rows import FileRows
from ..rollouts.episodes import Episode
from ..rollouts.readers import Trajectory, stream_rollouts
from ..verifiers.briefs import submission_of
from ..verifiers.cheats.steps import Suspicion, suspect_steps
from ..verifiers.constraints.checking import Result
from ..verifiers.grading import grade
from ..verifiers.overlays.checking import check_overlay
from ..verifiers.overlays.presenting import for_verifier
from ..verifiers.problems import Grade, Problem, success_of
from ..warehouse.errors import BadInput
from ..warehouse.records import BadRow
from .context import Context, log
from .grading import isolate_faults
from .inspecting import task_with_overlay
from .kinds import kinds_of
from .suspecting import library_names


@dataclass(frozen=True)
class Graded:
    task_id: str
    verifier_version: int
    grade: Grade
    constraints: list[Result]
    cheating_steps: list[Suspicion]
    success: bool | None  # None when the grading failed, or a constraint could not be checked


def grade_one(
    context: Context,
    task: str,
    patch: bytes | None,
    answer: str | None,
    script: str | None,
    overlay_id: str | None,
    trajectory: Path | None,
) -> Graded:
    run = Trajectory("", None, Episode()) if trajectory is None else _read(context, trajectory)
    problem, overlay = task_with_overlay(context, task, overlay_id or run.overlay_id)
    episode, wanted, own = run.episode, submission_of(problem.task), problem.task
    named = (run.external_id or own.task_id).lower()
    if not own.task_id.startswith(named) and named not in (own.external_id or "").lower():
        log.warning("%s names the task %s, and is graded on %s.", trajectory, named, own.task_id)
    if trajectory is not None and wanted == "answer":
        answer = episode.final_message if answer is None else answer
    elif trajectory is not None and patch is None and script is None:
        patch = episode.patch
        if patch is None:
            raise BadInput(
                f"{trajectory} does not hold what was submitted. Give that with --patch."
            )
    parts = {"patch": patch, "answer": answer, "script": script}
    given = {name for name, part in parts.items() if part is not None}
    if not given or not given <= ({"patch", "script"} if wanted == "script" else {wanted}):
        raise BadInput(
            f"Task {own.task_id} is of the kind `{own.kind}`. Give its submission with --{wanted}."
        )
    patch, results = patch or b"", []
    is_ours = patch == own.reference_patch and not own.external_id
    if isinstance(problem, Problem) and patch.strip() and not is_ours:
        context.require_isolation("This patch")
    isolate_faults(context, [problem])
    if overlay:
        results = check_overlay(problem, overlay, patch, episode, kinds_of(context.settings))
    packages = problem.bench.environment.packages if isinstance(problem, Problem) else ()
    names = library_names({**vars(own), "packages": packages})
    steps = [found for found in suspect_steps(episode.actions, names) if found.sure]
    result = grade(problem, for_verifier(patch, overlay), script if answer is None else answer)
    success = success_of(result.outcome, [r.outcome for r in results] + ["fail"] * len(steps))
    return Graded(own.task_id, problem.verifier.verifier_version, result, results, steps, success)


def _read(context: Context, path: Path) -> Trajectory:
    """A folder of OpenHands' events is named by its first file."""
    if not path.is_file():
        raise BadInput(f"There is no file {path}. Give --trajectory the file of one rollout.")
    found, count = None, 0
    for item in stream_rollouts(path, FileRows(path), context.settings.imports.tools) or ():
        if isinstance(item, BadRow):
            remedy = "Mend it, or save the trajectory again."
            raise BadInput(f"{path}, {item.place}: {item.reason} {remedy}")
        if isinstance(item, Trajectory):
            found, count = item, count + 1
    if found is None:
        raise BadInput(
            f"{path} holds no trajectory. Give one of mini-swe-agent, SWE-agent or OpenHands, "
            "an ATIF file, or a rollout in taskmill's own format."
        )
    if count > 1:
        raise BadInput(
            f"{path} holds {count} rollouts, and --trajectory takes one. "
            "To grade them all, use `taskmill import --checkpoint NAME`."
        )
    if error := found.episode.error:
        raise BadInput(f"The harness of {path} met a fault ({error[:200]}). Run the attempt again.")
    return found
