"""The fast path for edits that taskmill made: a warm fork that runs only the covering tests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

from ..warehouse.records import BaselineTest, Case, FunctionCoverage
from .baseline import Baseline
from .cases import Observation, job_of_cases, observe
from .loaded import LoadedWorker
from .testing import SuiteRun, job_of_tests, run_tests
from .workbench import Workbench
from .workers import Worker


class Screen:
    """Falls back to everything for a function whose effects are shared between tests.

    A failure in a loaded worker counts only if the same test or case has also passed there.
    """

    def __init__(self, worker: Worker, baseline: Baseline) -> None:
        self.worker, self.baseline = worker, baseline
        tests = partial(job_of_tests, worker, list(baseline.stable.values()))
        cases = partial(job_of_cases, worker, [case.code for case in baseline.recorded])
        self.for_tests = LoadedWorker(worker, "run_tests", tests)
        self.for_cases = LoadedWorker(worker, "run_cases", cases)
        self._unloaded = LoadedWorker(worker, "run_cases", cases)  # counts effort as that does
        self._unloaded.refuse("it takes the cases that have not passed in the other")
        self._passed: set[str] = set()  # ids of tests and cases, in the loaded workers

    @classmethod
    @contextmanager
    def open(cls, bench: Workbench, baseline: Baseline) -> Iterator[Self]:
        with Worker.warm(bench, bench.tree) as worker:
            screen = cls(worker, baseline)
            with screen.for_tests, screen.for_cases:
                yield screen

    def cases(self, coverage: FunctionCoverage) -> list[Case]:
        ids = self.baseline.recorded_ids if coverage.shared else coverage.case_ids
        return [self.baseline.case[case_id] for case_id in ids]

    def tests(self, coverage: FunctionCoverage) -> list[BaselineTest]:
        covering, stable = set(coverage.test_ids), self.baseline.stable.values()
        return [t for t in stable if coverage.shared or t.spawns or t.test_id in covering]

    def load(self, coverage: FunctionCoverage) -> float:
        """How much there is to run for a flaw in this function, in cases."""
        tests = self.tests(coverage)
        return len(self.cases(coverage)) + 3 * len(tests) + 2000 * heft(tests)

    def run(
        self, tests: list[BaselineTest], files: Mapping[str, bytes], seed: int = 0
    ) -> tuple[SuiteRun, list[BaselineTest]]:
        """The run, and the tests that did not pass."""
        worker, before = self.for_tests, self.for_tests.swapped
        run = run_tests(worker, tests, files, seed=seed)
        self.worker.effort += heft(tests)
        if worker.swapped > before:
            self._passed.update(name for name, end in run.outcomes.items() if end == "passed")
            unproved = {*run.outcomes, run.interrupted} - self._passed
            if new := [test for test in tests if test.test_id in unproved]:
                with self._uncounted():
                    if run_tests(worker, new).not_passed(test.test_id for test in new):
                        worker.distrust()
                        run = run_tests(self.worker, tests, files)
                    else:
                        self._passed.update(test.test_id for test in new)
        return run, [self.baseline.stable[i] for i in run.not_passed(t.test_id for t in tests)]

    def observe(
        self, cases: Sequence[Case], files: Mapping[str, bytes], busy: float | None = None
    ) -> tuple[dict[Case, Observation], list[Case]]:
        """What each case gave, and those that gave something wrong. `busy` is as for `observe`."""
        worker, before = self.for_cases, self.for_cases.swapped
        seen, failing = _observe(worker, cases, files, busy)
        if worker.swapped > before:
            self._passed.update({c.case_id for c in cases} - {c.case_id for c in failing})
            reached = (case for case in failing if seen[case].ended != "skipped")
            if new := [case for case in reached if case.case_id not in self._passed]:
                with self._uncounted():
                    if _observe(worker, new, {})[1]:
                        worker.distrust()
                        return _observe(self.worker, cases, files, busy)
                self._passed.update(case.case_id for case in new)
        return seen, failing

    def worker_for(self, cases: Iterable[Case]) -> Worker:
        """For a check that judges these cases itself."""
        is_proved = self._passed.issuperset(case.case_id for case in cases)
        return self.for_cases if is_proved else self._unloaded

    @contextmanager
    def _uncounted(self) -> Iterator[None]:
        """Effort steers growth, so it may not depend on where jobs happened to run."""
        effort = self.worker.effort
        yield
        self.worker.effort = effort


def heft(tests: Iterable[BaselineTest]) -> float:
    """In `Worker.effort`, what the slow ones among them take."""
    return sum(1e-6 * (test.calls or 0) + 0.05 * test.spawns for test in tests)


def _observe(
    worker: Worker, cases: Sequence[Case], files: Mapping[str, bytes], busy: float | None = None
) -> tuple[dict[Case, Observation], list[Case]]:
    found = observe(worker, [case.code for case in cases], files, busy=busy)
    seen = dict(zip(cases, found, strict=True))
    return seen, [case for case in cases if not seen[case].satisfies(case.expected)]
