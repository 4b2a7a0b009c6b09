"""What a policy is told of a task."""

from typing import Literal

from ..rollouts.agent import Brief
from ..warehouse.records import Overlay, Task
from .in_image import ImageProblem
from .overlays.presenting import prompt
from .problems import Problem


def submission_of(task: Task) -> Literal["patch", "answer", "script"]:
    return "answer" if task.kind == "question" else "script" if task.kind == "terminal" else "patch"


def brief_of(problem: Problem | ImageProblem, overlay: Overlay | None) -> Brief:
    tests = problem.bench.test_line() if isinstance(problem, Problem) else problem.test_line
    return Brief(
        prompt(problem.verifier.statement, overlay),
        submission_of(problem.task),
        None if problem.task.kind == "function" else tests,
        *((overlay.system, overlay.later_message) if overlay else ()),
    )
