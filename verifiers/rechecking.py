"""Grades a task's reference and its start again, and tells a broken task from a flaky one."""

import time
from collections.abc import Sequence

from ..warehouse.errors import Fault
from ..warehouse.records import Recheck, RecheckOutcome
from .answers import answer_again
from .grading import grade
from .in_image import ImageProblem
from .problems import Grade, Problem

Due = tuple[Problem | ImageProblem, RecheckOutcome]  # with what its last check gave


def recheck_batch(sequence: int, repeats: int, batch: Sequence[Due]) -> list[Recheck]:
    return [recheck(*due, sequence, repeats) for due in batch]


def recheck(
    problem: Problem | ImageProblem, last: RecheckOutcome, sequence: int, repeats: int
) -> Recheck:
    """One run is enough to confirm the last result, but for flakiness. A surprise is repeated."""
    began, runs = time.monotonic(), [_run(problem)]
    repeats *= 3 if last == "flaky" else 1  # or luck would soon let it back in
    while runs[0][0] != last and len(runs) < repeats and runs[-1][0] == runs[0][0] != "error":
        runs.append(_run(problem))
    outcome, reason = runs[-1]
    if outcome not in ("error", runs[0][0]):
        bad = next(said for seen, said in runs if seen != "holds")
        outcome, reason = "flaky", f"Run {len(runs)} differs from the first. {bad}"
    return Recheck(
        task_id=problem.task.task_id,
        sequence=sequence,
        verifier_version=problem.verifier.verifier_version,
        outcome=outcome,
        reason=reason,
        runs=len(runs),
        seconds=time.monotonic() - began,
    )


def _run(problem: Problem | ImageProblem) -> tuple[RecheckOutcome, str]:
    solved = _grade_reference(problem)
    if solved.outcome != "pass":
        return "error" if solved.outcome == "error" else "reference_fails", solved.reason
    start = grade(problem, stop_early=True, check_machine=False)
    if start.outcome != "fail":
        return "error" if start.outcome == "error" else "start_passes", start.reason
    return "holds", solved.reason


def _grade_reference(problem: Problem | ImageProblem) -> Grade:
    task = problem.task
    if isinstance(problem, Problem) and task.kind == "question":
        try:
            if difference := answer_again(problem):
                return Grade("fail", difference)
        except (Fault, OSError) as error:
            return Grade("error", str(error))
    return grade(problem, task.reference_patch or b"", task.reference_text, check_machine=False)
