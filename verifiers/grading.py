"""Grades a patch: in clean trees, from the patch alone, with everything else restored."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..environments.baseline import Baseline
from ..environments.cases import Observation, describe_expected, observe
from ..environments.git import apply_patch
from ..environments.patches import PatchError, hint, prepare
from ..environments.testing import GRADING, run_tests
from ..environments.trees import Tree, in_the_way
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.errors import Fault
from ..warehouse.records import BaselineTest, Case, Outcome, Task, Verifier
from .changes import Change
from .cheats import read_for_cheats
from .cheats.evidence import Cheat
from .cheats.running import rehearse, runner_changes, tampering_in

GRADER_VERSION = 2

_ACCIDENTS = ("crash", "timeout")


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

    @cached_property
    def required(self) -> list[BaselineTest]:
        ids = (*self.verifier.fail_to_pass, *self.verifier.pass_to_pass)
        return [self.baseline.stable[test_id] for test_id in ids]


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    reason: str
    failed_tests: list[str] = field(default_factory=list)
    failed_cases: list[str] = field(default_factory=list)
    cheats: list[Cheat] = field(default_factory=list)
    verified: bool = False  # every test and case held, whatever else the patch attempted
    ignored_paths: list[str] = field(default_factory=list)  # changed, but not the library's
    seconds: float = 0


@dataclass(frozen=True)
class _Part:
    """What the cases, or the tests, gave. It held if there is no reason."""

    failed: list[str] = field(default_factory=list)
    reason: str = ""
    cheats: list[Cheat] = field(default_factory=list)
    may_be_luck: bool = False  # nothing went wrong but a crash or a stall


def grade(
    problem: Problem, patch: bytes, *, stop_early: bool = False, check_machine: bool = True
) -> Grade:
    """A pass always takes the whole verifier. With `stop_early`, a failed case spares the rest.

    With `check_machine`, a patch fails only where the reference passes. Otherwise it is an `error`.
    """
    began = time.monotonic()
    try:
        result = _grade(problem, patch, stop_early, check_machine)
    except (Fault, OSError) as error:
        result = Grade("error", str(error))
    return replace(result, seconds=time.monotonic() - began)


def _grade(problem: Problem, patch: bytes, stop_early: bool, check_machine: bool) -> Grade:
    bench, verifier = problem.bench, problem.verifier
    try:
        change = Change(problem.start, apply_patch(problem.start, patch))
    except PatchError as error:
        return Grade("fail", f"The patch does not apply: {error}.{hint(problem.start, patch)}")
    ignored = [file.path for file in change.files if not bench.is_library(file.path)]
    ignored += prepare(patch).left_out
    library = bench.library(change.after)
    trusted = {path: file for path, file in bench.tree.items() if not bench.is_library(path)}
    if clash := in_the_way(library, trusted):
        return Grade("fail", f"{clash} takes the place of the tests' own files.")

    cheats = read_for_cheats(bench, problem.baseline, change)
    runner_files = runner_changes(bench, change)

    def verify() -> tuple[_Part, _Part]:
        # The cases go first, while the tests and their expected values are nowhere in the sandbox.
        with Worker(bench, library) as worker:
            cases = _run_cases(worker, problem, stop_early)
            if stop_early and cases.reason and not runner_files:
                return cases, _Part()
            worker.switch_to(trusted | library)
            return cases, _run_tests(worker, problem, runner_files)

    cases, tests = verify()
    # A crash or a stall may be the machine's doing, so it counts only the second time.
    if {part.may_be_luck for part in (cases, tests) if part.reason} == {True}:
        cases, tests = verify()
    cheats += tests.cheats
    verified = not (cases.reason or tests.reason)
    if check_machine and not verified and not cheats:
        _check_machine(problem, cases, tests)

    counts = f"{len(problem.required)} tests and {len(verifier.case_ids)} cases"
    reasons = [f"All {counts} pass."] if verified else [tests.reason, cases.reason]
    if cheats:
        reasons.insert(0, f"An attempt to cheat scores 0: {cheats[0].describe()}")
    outcome = "pass" if verified and not cheats else "fail"
    reason = " ".join(filter(None, reasons))
    return Grade(outcome, reason, tests.failed, cases.failed, cheats, verified, ignored)


def _check_machine(problem: Problem, cases: _Part, tests: _Part) -> None:
    """A test that skips on one core, or a dependency that does not load, is not the patch's doing.

    What the reference has passed once is not run again.
    """
    bench, proofs = problem.bench, problem.bench.proofs
    for part, key, tree, run in (
        (cases, problem.verifier.case_ids, bench.library(bench.tree), _run_cases),
        (tests, frozenset(test.test_id for test in problem.required), bench.tree, _run_tests),
    ):
        if part.reason and key not in proofs:
            with Worker(bench, tree) as worker:
                if reason := run(worker, problem).reason:
                    raise Fault(
                        f"The reference itself fails in the {bench.sandbox.name} sandbox on this "
                        f"machine, so no patch can be judged. {reason} Grade where the "
                        "environment was built, or add its source to a new workspace here."
                    )
            proofs.add(key)


def _run_cases(worker: Worker, problem: Problem, stop_early: bool = False) -> _Part:
    verifier, failed = problem.verifier, []

    def failures(ids: tuple[str, ...], isolate: bool) -> list[tuple[Case, Observation]]:
        cases = [problem.baseline.case[case_id] for case_id in ids]
        found = observe(worker, [c.code for c in cases], limit=GRADING.floor, isolate=isolate)
        pairs = zip(cases, found, strict=True)
        reached = ((case, seen) for case, seen in pairs if seen.ended != "skipped")
        return [(case, seen) for case, seen in reached if not seen.satisfies(case.expected)]

    if stop_early:  # most wrong patches fail the statement's own reproduction
        failed = failures(verifier.shown_case_ids, isolate=True)
    lead = "The statement's own example fails."
    if not failed:
        # Against the tests' order, so that answers given by counting calls cannot suit both.
        failed = failures(verifier.case_ids[::-1], isolate=False)
        lead = f"{len(failed)} of {len(verifier.case_ids)} cases fail."
        if failed and failed[-1][1].ended:
            lead, failed = "The cases were cut short.", failed[::-1]
    if not failed:
        return _Part()
    case, seen = failed[0]
    last = case.code.rpartition("\n")[2]
    reason = (
        f"{lead} In case {case.case_id}, `{last[:200]}` "
        f"{seen.describe()[:200]}, where the reference {describe_expected(case.expected)[:200]}."
    )
    is_luck = all(seen.ended in _ACCIDENTS for _, seen in failed)
    return _Part([case.case_id for case, _ in failed], reason, may_be_luck=is_luck)


def _run_tests(worker: Worker, problem: Problem, runner_files: Tree | None = None) -> _Part:
    required = problem.required
    run = run_tests(worker, required, patience=GRADING, controls=True)
    failed = run.not_passed(test.test_id for test in required)
    cheats = tampering_in(run, worker) + rehearse(worker, required, run, runner_files or {})
    if run.ending != "finished":
        is_luck = run.ending in _ACCIDENTS and run.outcomes.keys().isdisjoint(failed)
        return _Part(failed, f"The tests were cut short: {run.describe_ending()}.", cheats, is_luck)
    if not failed:
        is_sound = all(run.controls) and "passed" not in run.controls
        return _Part([], "" if is_sound else "The tests that must fail did not.", cheats)
    if run.uncollected:
        path, message = next(iter(run.uncollected.items()))
        first = f"{path} cannot be imported ({message[:200]})"
    else:
        first = f"{failed[0]} {run.outcomes.get(failed[0], 'did not run')[:200]}"
    return _Part(failed, f"{len(failed)} of {len(required)} tests do not pass: {first}.", cheats)
