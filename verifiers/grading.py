"""Grades a patch: in clean trees, from the patch alone, with everything else restored."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..environments.baseline import Baseline
from ..environments.cases import Observation, describe_expected, observe
from ..environments.git import PatchError, apply_patch
from ..environments.testing import GRADING, run_tests
from ..environments.trees import Tree, changed_paths, leaves_tree
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.errors import Fault
from ..warehouse.records import Case, Outcome, Task, Verifier

GRADER_VERSION = 1


@dataclass(frozen=True)
class Problem:
    """A task with one version of its verifier, and the means to run it."""

    task: Task
    verifier: Verifier
    bench: Workbench
    baseline: Baseline

    @cached_property
    def start(self) -> Tree:
        """What the agent sees."""
        try:
            return apply_patch(self.bench.tree, self.task.start_patch)
        except PatchError as error:
            raise Fault(
                f"The files in {self.bench.folder} have changed since task {self.task.task_id} "
                f"was made ({error}). Restore them from a backup."
            ) from error


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    reason: str
    failed_tests: list[str] = field(default_factory=list)
    failed_cases: list[str] = field(default_factory=list)
    ignored_paths: list[str] = field(default_factory=list)  # changed, but not the library's
    seconds: float = 0


def grade(problem: Problem, patch: bytes, *, stop_early: bool = False) -> Grade:
    """A pass always takes the whole verifier. With `stop_early`, a failed case spares the rest."""
    began = time.monotonic()
    try:
        result = _grade(problem, patch, stop_early)
    except (Fault, OSError) as error:
        result = Grade("error", str(error))
    return replace(result, seconds=time.monotonic() - began)


def _grade(problem: Problem, patch: bytes, stop_early: bool) -> Grade:
    bench, verifier = problem.bench, problem.verifier
    try:
        submitted = apply_patch(problem.start, patch)
    except PatchError as error:
        return Grade("fail", f"The patch does not apply: {error}")
    changed = changed_paths(problem.start, submitted)
    ignored = [path for path in changed if not bench.is_library(path)]
    library = bench.library(submitted)
    if escaping := [path for path, file in library.items() if leaves_tree(path, file)]:
        return Grade("fail", f"{escaping[0]} is a link that leaves the tree.")
    trusted = {path: file for path, file in bench.tree.items() if not bench.is_library(path)}
    if clash := next((p for p in library if any(t.startswith(f"{p}/") for t in trusted)), None):
        return Grade("fail", f"{clash} replaces a folder that holds tests.")

    failed_cases, reasons = _run_cases(problem, library, stop_early)
    failed_tests: list[str] = []
    if not (failed_cases and stop_early):
        failed_tests, test_reasons = _run_tests(problem, trusted | library)
        reasons = test_reasons + reasons
    if reasons:
        return Grade("fail", " ".join(reasons), failed_tests, failed_cases, ignored)
    tests = len(verifier.fail_to_pass) + len(verifier.pass_to_pass)
    reason = f"All {tests} tests and {len(verifier.case_ids)} cases pass."
    return Grade("pass", reason, ignored_paths=ignored)


def _run_cases(problem: Problem, library: Tree, stop_early: bool) -> tuple[list[str], list[str]]:
    """In a tree without the tests, so that the expected values are nowhere in the sandbox."""
    verifier, failed = problem.verifier, []
    with Worker(problem.bench, library) as worker:

        def failures(ids: tuple[str, ...], isolate: bool) -> list[tuple[Case, Observation]]:
            cases = [problem.baseline.case[case_id] for case_id in ids]
            found = observe(worker, [c.code for c in cases], limit=GRADING.floor, isolate=isolate)
            pairs = zip(cases, found, strict=True)
            return [(case, seen) for case, seen in pairs if not seen.satisfies(case.expected)]

        if stop_early:  # most wrong patches fail the statement's own reproduction
            failed = failures(verifier.shown_case_ids, isolate=True)
        lead = "The statement's own example fails."
        if not failed:
            failed = failures(verifier.case_ids, isolate=False)
            lead = f"{len(failed)} of {len(verifier.case_ids)} cases fail."
    if not failed:
        return [], []
    case, seen = failed[0]
    last = case.code.rpartition("\n")[2]
    reason = (
        f"{lead} In case {case.case_id}, `{last[:200]}` "
        f"{seen.describe()[:200]}, where the reference {describe_expected(case.expected)[:200]}."
    )
    return [case.case_id for case, _ in failed], [reason]


def _run_tests(problem: Problem, tree: Tree) -> tuple[list[str], list[str]]:
    required = (*problem.verifier.fail_to_pass, *problem.verifier.pass_to_pass)
    with Worker(problem.bench, tree) as worker:
        run = run_tests(
            worker, map(problem.baseline.stable.__getitem__, required), patience=GRADING
        )
    failed = run.not_passed(required)
    if run.ending != "finished":
        what = "did not finish in time" if run.ending == "timeout" else "ended the interpreter"
        return failed, [f"{run.interrupted or 'The test run'} {what}."]
    if not failed:
        return [], []
    if run.uncollected:
        path, message = next(iter(run.uncollected.items()))
        first = f"{path} cannot be imported ({message[:200]})"
    else:
        first = f"{failed[0]} {run.outcomes.get(failed[0], 'did not run')}"
    return failed, [f"{len(failed)} of {len(required)} tests do not pass: {first}."]
