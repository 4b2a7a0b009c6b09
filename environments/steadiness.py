"""Sorts a repository's tests into those that a verifier may require and those that it may not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..warehouse.records import BaselineTest
from .installers import BuildError
from .testing import GRADING, SuiteRun, run_tests
from .workbench import Workbench
from .workers import Worker

UNIMPORTABLE = "cannot be imported"

_TIMED = "depends on the clock"
_STALL_SECONDS = 5
_REPEATS = 20
_SECONDS_FOR_REPEATS = 2

Tests = dict[str, BaselineTest]


def classify_tests(bench: Workbench, runs: list[SuiteRun], preload: tuple[str, ...]) -> Tests:
    """Every test of these fresh runs of the unchanged tree, with why it is excluded, if it is."""
    tests = _from_fresh_runs(bench, runs)
    with Worker(bench, bench.tree, preload) as worker:
        _settle(worker, tests)
        before = stable_tests(tests)
        _exclude_timed(worker, tests)
        _exclude_lucky(worker, tests, runs[0].using("chance"))
        if stable_tests(tests) != before:
            _settle(worker, tests)
    return tests


def stable_tests(tests: Tests) -> list[BaselineTest]:
    return [test for test in tests.values() if test.excluded is None]


def describe_test(bench: Workbench, reports: list[dict[str, Any]]) -> BaselineTest:
    """From the plugin's reports on one test in one or more runs."""
    return BaselineTest(
        environment_id=bench.environment.environment_id,
        test_id=reports[0]["test"],
        excluded=None,
        seconds=min(report["seconds"] for report in reports),
        path=reports[0].get("path"),
        line=reports[0].get("line"),
        doctest=reports[0].get("doctest"),
        spawns=False,
        detail=reports[0].get("detail"),
    )


def _from_fresh_runs(bench: Workbench, runs: list[SuiteRun]) -> Tests:
    reports: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in (event for run in runs for event in run.events if "test" in event):
        reports[event["test"]].append(event)
    # When one of a function's ids moves, the others may only have stayed by chance.
    moving = {i.partition("[")[0] for i in reports if any(i not in run.outcomes for run in runs)}
    online = set().union(*(run.using("network") for run in runs))
    tests = {}
    for test_id, events in reports.items():
        outcomes = {event["outcome"] for event in events}
        if test_id.partition("[")[0] in moving:
            excluded = "unstable id"
        elif test_id in online:
            excluded = "needs the network"
        elif len(outcomes) > 1:
            excluded = "flaky"
        else:
            excluded = None if outcomes == {"passed"} else outcomes.pop()
        tests[test_id] = replace(describe_test(bench, events), excluded=excluded)
    for path, message in runs[0].uncollected.items():
        whole_file = describe_test(bench, [{"test": path, "seconds": 0}])
        tests[path] = replace(whole_file, excluded=f"{UNIMPORTABLE}: {message}")
    return tests


def _exclude(tests: Tests, test_ids: Iterable[str], reason: str) -> None:
    tests.update({test_id: replace(tests[test_id], excluded=reason) for test_id in test_ids})


def _failing(worker: Worker, chosen: list[BaselineTest], **options: Any) -> list[str]:
    run = run_tests(worker, chosen, patience=GRADING, **options)
    return [run.interrupted] if run.interrupted else run.not_passed(t.test_id for t in chosen)


def _settle(worker: Worker, tests: Tests) -> None:
    """Until the stable tests pass without the excluded ones, both backwards and forwards.

    Screening runs a few tests at a time, which is sound only if none needs another to go first.
    """
    while True:
        if not (stable := stable_tests(tests)):
            raise BuildError("None of its tests gives the same result in every run")
        for reverse in (True, False):
            worker.switch_to(worker.tree)
            if failing := set(_failing(worker, stable, reverse=reverse)):
                _exclude(tests, failing, "flaky")
                for _ in range(2):
                    worker.switch_to(worker.tree)
                    failing.intersection_update(_failing(worker, stable, reverse=reverse))
                _exclude(tests, failing, "depends on order")
                break
        else:
            return


def _exclude_timed(worker: Worker, tests: Tests) -> None:
    """A test that fails when the machine seems to stall would fail when it really does."""
    pending = stable_tests(tests)
    while pending:
        run = run_tests(worker, pending, patience=GRADING, stall=_STALL_SECONDS)
        failed = {test_id for test_id, outcome in run.outcomes.items() if outcome == "failed"}
        timed = failed & run.using("clock") | run.using("race") | {run.interrupted}
        _exclude(tests, (t.test_id for t in pending if t.test_id in timed), _TIMED)
        unreached = [t for t in pending if t.test_id not in run.outcomes and t.test_id not in timed]
        if len(unreached) == len(pending):
            _exclude(tests, (t.test_id for t in pending), _TIMED)
            return
        pending = unreached


def _exclude_lucky(worker: Worker, tests: Tests, suspects: set[str]) -> None:
    """Tests that use threads or unseeded chance are run more often, the quickest most."""
    chosen = [test for test in stable_tests(tests) if test.test_id in suspects]
    for repeat in range(1, _REPEATS + 1):
        affordable = _SECONDS_FOR_REPEATS / repeat / max(1, len(chosen))
        if not (chosen := [t for t in chosen if t.seconds <= affordable]):
            return
        failing = _failing(worker, chosen)
        _exclude(tests, failing, "flaky")
        chosen = [test for test in chosen if test.test_id not in failing]
