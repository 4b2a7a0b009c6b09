"""The fast path for edits that taskmill made: a warm fork that runs only the covering tests."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..warehouse.records import BaselineTest, Case, FunctionCoverage
from .baseline import Baseline
from .testing import SuiteRun, run_tests
from .workers import Worker


@dataclass(frozen=True)
class Screen:
    """Falls back to everything for a function whose effects are shared between tests."""

    worker: Worker
    baseline: Baseline

    def cases(self, coverage: FunctionCoverage) -> list[Case]:
        ids = self.baseline.recorded_ids if coverage.shared else coverage.case_ids
        return [self.baseline.case[case_id] for case_id in ids]

    def tests(self, coverage: FunctionCoverage) -> list[BaselineTest]:
        covering, stable = set(coverage.test_ids), self.baseline.stable.values()
        return [t for t in stable if coverage.shared or t.spawns or t.test_id in covering]

    def run(
        self, tests: list[BaselineTest], files: Mapping[str, bytes], seed: int = 0
    ) -> tuple[SuiteRun, list[BaselineTest]]:
        """The run, and the tests that did not pass."""
        run = run_tests(self.worker, tests, files, seed=seed)
        return run, [self.baseline.stable[i] for i in run.not_passed(t.test_id for t in tests)]
