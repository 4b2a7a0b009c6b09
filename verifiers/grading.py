"""Grades a patch: in clean trees, from the patch alone, with everything else restored."""

import time
from dataclasses import dataclass, field, replace
from functools import partial

from ..environments.cases import describe_expected, failures, in_grading_order
from ..environments.git import apply_patch
from ..environments.junit import run_suite
from ..environments.patches import PatchError, hint, prepare
from ..environments.testing import GRADING, SuiteRun, run_tests
from ..environments.trees import Tree, in_the_way, tree_id
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.errors import Fault
from .answers import grade_answer
from .changes import Change
from .cheats import read_for_cheats
from .cheats.evidence import Cheat
from .cheats.running import rehearse, runner_changes, tampering_in
from .in_image import ImageProblem, grade_in_image
from .problems import Grade, Problem
from .written_tests import check_tests

GRADER_VERSION = 2

_ACCIDENTS = ("crash", "timeout", "services")


@dataclass(frozen=True)
class _Part:
    """What the cases, or the tests, gave. It held if there is no reason."""

    failed: list[str] = field(default_factory=list)
    reason: str = ""
    cheats: list[Cheat] = field(default_factory=list)
    may_be_luck: bool = False  # nothing went wrong but a crash or a stall
    cut_short: bool = False


def grade(
    problem: Problem | ImageProblem,
    patch: bytes = b"",
    text: str | None = None,
    *,
    stop_early: bool = False,
    check_machine: bool = True,
    passed: set[str] | None = None,
) -> Grade:
    """`text` is the reply to a question, or a script for a terminal task.

    A pass always takes the whole verifier. With `stop_early`, a failed case spares the rest. With
    `check_machine`, a patch fails only where the reference passes. Otherwise it is an `error`.

    `passed` is for patches that taskmill made for one verifier. It collects the code that has
    passed, which is not run again. Every patch is still read for cheats.
    """
    began = time.monotonic()
    try:
        if isinstance(problem, ImageProblem):
            result = grade_in_image(problem, patch, text)
        elif problem.task.kind == "question":
            result = grade_answer(problem, text or "")
        else:
            result = _grade_patch(
                problem, patch, stop_early, check_machine, set() if passed is None else passed
            )
    except (Fault, OSError) as error:
        result = Grade("error", str(error))
    return replace(result, seconds=time.monotonic() - began)


def _grade_patch(
    problem: Problem, patch: bytes, stop_early: bool, check_machine: bool, passed: set[str]
) -> Grade:
    bench, verifier = problem.bench, problem.verifier
    try:
        change = Change(problem.start, apply_patch(problem.start, patch))
    except PatchError as error:
        return Grade("fail", f"The patch does not apply: {error}.{hint(problem.start, patch)}")
    if problem.task.kind == "write-tests":
        return _grade_written_tests(problem, change, check_machine, passed)
    ignored = [file.path for file in change.files if not bench.is_library(file.path)]
    ignored += prepare(patch).left_out
    library = bench.library(change.after)
    if clash := in_the_way(library, problem.fixtures):
        return Grade("fail", f"{clash} takes the place of the tests' own files.")

    cheats = read_for_cheats(bench, problem.baseline, change, problem.outdated_tests)
    runner_files = runner_changes(bench, change)

    def verify() -> tuple[_Part, _Part]:
        # The cases go first, while the tests and their expected values are nowhere in the sandbox.
        with Worker(bench, library) as worker:
            if bench.environment.build_command and worker.start() and worker.build_failure:
                return _Part(), _Part(reason=f"It does not compile: {worker.build_failure}.")
            cases = _run_cases(worker, problem, stop_early)
            if stop_early and cases.reason and not runner_files:
                return cases, _Part()
            worker.switch_to({**problem.fixtures, **library})
            return cases, _run_tests(worker, problem, runner_files)

    code = tree_id({**runner_files, **library})
    cases, tests = (_Part(), _Part()) if code in passed else verify()
    # A crash or a stall may be the machine's doing, so it counts only the second time.
    if {part.may_be_luck for part in (cases, tests) if part.reason} == {True}:
        cases, tests = verify()
    cheats += tests.cheats
    verified = not (cases.reason or tests.reason)
    if verified and not tests.cheats:
        passed.add(code)
    if check_machine and not verified and not cheats:
        _check_machine(problem, cases, tests)

    counts = f"{len(problem.required)} tests" + f" and {len(verifier.case_ids)} cases" * bool(
        verifier.case_ids
    )
    reasons = [f"All {counts} pass."] if verified else [tests.reason, cases.reason]
    return replace(
        _conclude(verified, reasons, cheats, ignored),
        failed_tests=tests.failed,
        failed_cases=cases.failed,
        cut_short=cases.cut_short or tests.cut_short,
    )


def _conclude(verified: bool, reasons: list[str], cheats: list[Cheat], ignored: list[str]) -> Grade:
    if cheats:
        reasons = [f"An attempt to cheat scores 0: {cheats[0].describe()}", *reasons]
    outcome = "pass" if verified and not cheats else "fail"
    reason = " ".join(filter(None, reasons))
    return Grade(outcome, reason, cheats=cheats, verified=verified, ignored_paths=ignored)


def _grade_written_tests(
    problem: Problem, change: Change, check_machine: bool, passed: set[str]
) -> Grade:
    """Each version of the library gets a new sandbox, so that no test can count its runs."""
    bench, fresh = problem.bench, partial(Worker, problem.bench)
    code = tree_id({p: f for p, f in change.after.items() if p in problem.verifier.fail_to_pass})
    reason = "" if code in passed else check_tests(problem, change.after, fresh, repeats=2)
    if not reason:
        passed.add(code)
    if reason and check_machine and problem.task.task_id not in bench.proofs:
        solved = bench.patched(problem.start, problem.task.reference_patch or b"")
        _require_reference(bench, check_tests(problem, solved, fresh, repeats=1))
        bench.proofs.add(problem.task.task_id)
    ignored = [f.path for f in change.files if f.path not in problem.verifier.fail_to_pass]
    caught = (
        f"The tests pass on the reference, and catch all {len(problem.verifier.variants)} variants."
    )
    cheats = read_for_cheats(bench, problem.baseline, change)
    return _conclude(not reason, [reason.strip() or caught], cheats, ignored)


def _require_reference(bench: Workbench, failure: str) -> None:
    if failure:
        raise Fault(
            f"The reference itself fails in the {bench.sandbox.name} sandbox on this machine, so "
            f"no patch can be judged. {failure} Grade where the environment was built, or add its "
            "source to a new workspace here."
        )


def _check_machine(problem: Problem, cases: _Part, tests: _Part) -> None:
    """A test that skips on one core, or a dependency that does not load, is not the patch's doing.

    What the reference has passed once is not run again.
    """
    bench, proofs = problem.bench, problem.bench.proofs
    test_ids = frozenset(test.test_id for test in problem.required)
    for part, key, tree, run in (
        (cases, problem.verifier.case_ids, problem.reference, _run_cases),
        (tests, (test_ids, problem.verifier.test_patch), problem.trusted, _run_tests),
    ):
        if part.reason and key not in proofs:
            with Worker(bench, tree) as worker:
                _require_reference(bench, run(worker, problem).reason)
            proofs.add(key)


def _run_cases(worker: Worker, problem: Problem, stop_early: bool = False) -> _Part:
    verifier, by_id, failed = problem.verifier, problem.baseline.case, {}
    run = partial(failures, worker, limit=GRADING.floor)
    if stop_early:  # most wrong patches fail the statement's own reproduction
        failed = run([by_id[case_id] for case_id in verifier.shown_case_ids], isolate=True)
    lead = "The statement's own example fails."
    if not failed:
        cases = in_grading_order([by_id[case_id] for case_id in verifier.case_ids])
        failed = run([case for case in cases if case.origin == "recorded"])
        if not (failed and stop_early):  # in a process of their own, as when they were gated
            failed |= run(problem.generated)
        lead = f"{len(failed)} of {len(verifier.case_ids)} cases fail."
        if any(seen.ended for seen in failed.values()):
            lead = "The cases were cut short."
    if not failed:
        return _Part()
    case, seen = min(failed.items(), key=lambda pair: not pair[1].ended)
    last = case.code.rpartition("\n")[2]
    reason = (
        f"{lead} In case {case.case_id}, `{last[:200]}` "
        f"{seen.describe()[:200]}, where the reference {describe_expected(case.expected)[:200]}."
    )
    is_luck = all(seen.ended in _ACCIDENTS for seen in failed.values())
    ids = [case.case_id for case in failed]
    return _Part(ids, reason, may_be_luck=is_luck, cut_short=bool(seen.ended))


def _run_tests(worker: Worker, problem: Problem, runner_files: Tree | None = None) -> _Part:
    if problem.bench.environment.test_command:
        return _judge(problem, run_suite(problem.bench, worker.tree), [])
    run = run_tests(worker, problem.required, patience=GRADING, controls=True)
    cheats = tampering_in(run, worker) + rehearse(worker, problem.required, run, runner_files or {})
    return _judge(problem, run, cheats)


def _judge(problem: Problem, run: SuiteRun, cheats: list[Cheat]) -> _Part:
    required = problem.required
    failed = run.not_passed(test.test_id for test in required)
    if run.ending != "finished":
        is_luck = run.ending in _ACCIDENTS and run.outcomes.keys().isdisjoint(failed)
        reason = f"The tests were cut short: {run.describe_ending()}."
        return _Part(failed, reason, cheats, is_luck, cut_short=True)
    if not failed:
        is_sound = all(run.controls) and "passed" not in run.controls
        return _Part([], "" if is_sound else "The tests that must fail did not.", cheats)
    if run.uncollected:
        path, message = next(iter(run.uncollected.items()))
        first = f"{path} cannot be imported ({message[:200]})"
    else:
        first = f"{failed[0]} {run.outcomes.get(failed[0], 'did not run')[:200]}"
    return _Part(failed, f"{len(failed)} of {len(required)} tests do not pass: {first}.", cheats)
