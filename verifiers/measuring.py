"""Runs a real change: the code before it is the start, and the tests after it the verifier."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..environments.baseline import Baseline, measure_baseline, proposed_cases
from ..environments.cases import in_grading_order, observe
from ..environments.extensions import ReferenceDoesNotCompile
from ..environments.installers import BuildError
from ..environments.junit import run_suite
from ..environments.testing import GRADING, SuiteRun, run_tests
from ..environments.trees import Tree, changed_paths, in_the_way
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.ids import digest
from ..warehouse.records import Case, Record
from .changes import Change
from .drafts import Admitted, Draft
from .rejections import Rejected
from .symptoms import MAX_FAILING_SHARE


@dataclass(frozen=True)
class Measured:
    """A change's own tests and cases, and those that fail without its code."""

    base: Workbench
    bench: Workbench
    baseline: Baseline
    before: Tree
    failing_tests: list[str]
    failing_cases: list[Case]

    def failing_with(self, tests: Tree) -> list[str]:
        """What fails when another version of the tests runs on the code from before the change."""
        tree = _with_library(self.bench, tests, self.before)
        return _run(self.bench, tree, self.baseline, 0).not_passed(self.failing_tests)

    def admitted(self, draft: Draft, statement: str, shown: Sequence[Case] = ()) -> Admitted:
        bench, start = self.bench, self.before
        solved = _with_library(bench, start, bench.tree)
        task = draft.task(bench, start, solved, [change_key(Change(start, solved))])
        verifier = replace(
            draft.tested(statement, self.baseline, self.failing_tests, shown),
            failing_case_ids=tuple(case.case_id for case in self.failing_cases),
            weak=bench.environment.test_command is not None,
        )
        needs: tuple[Record, ...] = (*self.baseline.rows, self.base.environment, bench.environment)
        return Admitted(task, verifier, needs)


def change_key(change: Change) -> str:
    """Equal for a change and its copy on another branch, or in an imported pool."""
    parts = []
    for file in change.files:
        for data, numbers in ((file.before, file.removed), (file.after, file.added)):
            lines = (data or b"").splitlines()
            parts.append(b"".join(sorted(re.sub(rb"\s", b"", lines[n - 1]) for n in numbers)))
    return digest("change", *parts)


def measure_change(base: Workbench, bench: Workbench, before: Tree, min_cases: int = 0) -> Measured:
    """`bench` has the tree after the change. Raises Rejected.

    It gives up early if the failing tests have cases, and fewer than `min_cases` of those fail.
    """
    broken = _broken(bench, before)
    try:
        changed = [path for path in changed_paths(before, bench.tree) if bench.is_test(path)]
        _screen(bench, broken, changed, min_cases)
        baseline, environment = measure_baseline(bench)
        bench = replace(bench, environment=environment)
        return compare(base, bench, baseline, before, MAX_FAILING_SHARE)
    except (BuildError, ReferenceDoesNotCompile) as error:
        raise Rejected("cannot_be_built", str(error)) from None


def _broken(bench: Workbench, before: Tree) -> Tree:
    broken = _with_library(bench, bench.tree, before)
    if broken == bench.tree or in_the_way(broken, broken):
        raise Rejected("no_failing_test", "it changes none of the library's code")
    return broken


def compare(
    base: Workbench,
    bench: Workbench,
    baseline: Baseline,
    before: Tree,
    max_failing: float = 1,
    hangs: int = 0,
) -> Measured:
    """What the code from `before` fails of a measured tree's tests and cases. Raises Rejected.

    Up to `hangs` tests, and as many cases, may fail by a hang or a crash.
    """
    broken = _broken(bench, before)
    runs = [_run_past_hangs(bench, broken, baseline, seed, hangs) for seed in range(2)]
    failing, again = (run.not_passed(baseline.stable) for run in runs)
    if runs[0].ending != "finished":
        raise Rejected("hangs_or_crashes", runs[0].describe_ending())
    if not failing:
        raise Rejected("no_failing_test")
    if failing != again:
        raise Rejected("not_repeatable", "the failing tests differ in a second run")
    # A test file that imports a new name fails as a whole, and that says little.
    ran = [test_id for test_id in failing if test_id in runs[0].outcomes]
    if len(ran) > max(10, max_failing * len(baseline.stable)):
        raise Rejected("breaks_too_much", f"{len(ran)} tests fail")
    ordered = in_grading_order(baseline.cases)
    with Worker(bench, bench.library(broken)) as worker:
        codes = [case.code for case in ordered]
        found = observe(worker, codes, limit=GRADING.floor, endings_allowed=hangs)
    if len(ended := [seen for seen in found if seen.ended]) > hangs:
        raise Rejected("hangs_or_crashes", f"a recorded call {ended[0].describe()}")
    given = dict(zip(ordered, found, strict=True))
    cases = [case for case in baseline.cases if not given[case].satisfies(case.expected)]
    return Measured(base, bench, baseline, before, failing, cases)


def _run_past_hangs(
    bench: Workbench, tree: Tree, baseline: Baseline, seed: int, hangs: int
) -> SuiteRun:
    """A test that cuts the run short is left out of the next, and so has not passed."""
    run = _run(bench, tree, baseline, seed)
    if not hangs or run.interrupted is None:
        return run
    others = tuple(test for test in baseline.tests if test.test_id != run.interrupted)
    return _run_past_hangs(bench, tree, replace(baseline, tests=others), seed, hangs - 1)


def _screen(bench: Workbench, broken: Tree, changed: list[str], min_cases: int) -> None:
    """Spares a whole baseline where the changed test files show no difference."""
    if bench.environment.test_command:
        without, with_it = (run_suite(bench, tree) for tree in (broken, bench.tree))
    elif files := [
        p for p in changed if p in broken and re.search(r"(^|/)test[^/]*\.py$|_test\.py$", p)
    ]:
        with Worker.warm(bench, bench.tree) as worker:
            with_it = run_tests(worker, only=files, record=True)
            worker.switch_to(broken)
            without = run_tests(
                worker, only=files, seconds=bench.loading_limit + 10 * _seconds(with_it)
            )
    else:
        return
    passing = [test_id for test_id, outcome in with_it.outcomes.items() if outcome == "passed"]
    if not passing:
        said = next(iter(with_it.uncollected.values()), None) or with_it.log.strip()[-300:]
        raise BuildError(f"None of its changed tests passes. {said}")
    if not (failing := set(without.not_passed(passing))):
        raise Rejected("no_failing_test")
    cases = [
        found[-1] for found in proposed_cases(bench, with_it, []) if found[0].test_id in failing
    ]
    if min_cases and {case.test_id for case in cases} == failing:
        with Worker(bench, bench.library(broken)) as worker:
            seen = observe(worker, [case.code for case in cases], endings_allowed=len(cases))
        if (
            len({c.code for c, s in zip(cases, seen, strict=True) if not s.satisfies(c.expected)})
            < min_cases
        ):
            raise Rejected("nothing_beyond_reproduction")


def _seconds(run: SuiteRun) -> float:
    return sum(event.get("seconds", 0) for event in run.events)


def _run(bench: Workbench, tree: Tree, baseline: Baseline, seed: int) -> SuiteRun:
    if bench.environment.test_command:
        return run_suite(bench, tree)
    with Worker(bench, tree) as worker:
        return run_tests(worker, baseline.stable.values(), patience=GRADING, seed=seed)


def _with_library(bench: Workbench, tree: Tree, source: Tree) -> Tree:
    return {p: file for p, file in tree.items() if not bench.is_library(p)} | bench.library(source)
