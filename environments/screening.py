"""The fast path for edits that taskmill made: a warm fork that runs only the covering tests."""

from collections.abc import Mapping

from ..warehouse.records import BaselineTest, Case, FunctionCoverage
from .baseline import Baseline
from .testing import SuiteRun, run_tests
from .workers import Worker


class Screen:
    def __init__(self, worker: Worker, baseline: Baseline) -> None:
        self.worker, self.baseline = worker, baseline
        self._sound: dict[tuple[str, ...], bool] = {}

    def cases(self, coverage: FunctionCoverage) -> list[Case]:
        ids = self.baseline.recorded_ids if coverage.shared else coverage.case_ids
        return [self.baseline.case[case_id] for case_id in ids]

    def tests(self, coverage: FunctionCoverage) -> list[BaselineTest]:
        """The covering tests, or the whole suite where they cannot speak for it.

        They cannot when the function's effects are shared between tests, or when they do not pass
        by themselves on the unchanged tree.
        """
        everything = list(self.baseline.stable.values())
        if coverage.shared:
            return everything
        covering = set(coverage.test_ids)
        chosen = [test for test in everything if test.test_id in covering or test.spawns]
        key = tuple(test.test_id for test in chosen)
        if key not in self._sound:
            self._sound[key] = not run_tests(self.worker, chosen).not_passed(key)
        return chosen if self._sound[key] else everything

    def run(
        self, tests: list[BaselineTest], files: Mapping[str, bytes]
    ) -> tuple[SuiteRun, list[str]]:
        """The run, and the ids of the tests that did not pass."""
        run = run_tests(self.worker, tests, files)
        return run, run.not_passed(test.test_id for test in tests)
