"""What is known about an environment's unchanged tree, and how it is measured."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..warehouse.records import BaselineTest, Case, FunctionCoverage
from .cases import Observation, make_case, observe
from .functions import module_of
from .installers import BuildError
from .testing import GRADING, SUITE_SECONDS, Patience, SuiteRun, run_tests
from .workbench import Workbench
from .workers import Worker

FRESH_RUNS = 3
UNIMPORTABLE = "cannot be imported"
# Tracing slows a test down many times over.
TRACING = Patience(20, 200)


@dataclass(frozen=True)
class Baseline:
    tests: tuple[BaselineTest, ...]
    functions: tuple[FunctionCoverage, ...]
    cases: tuple[Case, ...]

    @cached_property
    def stable(self) -> dict[str, BaselineTest]:
        return {test.test_id: test for test in self.tests if test.excluded is None}

    @cached_property
    def case(self) -> dict[str, Case]:
        return {case.case_id: case for case in self.cases}

    @cached_property
    def recorded_ids(self) -> tuple[str, ...]:
        return tuple(case.case_id for case in self.cases if case.origin == "recorded")


def measure_baseline(bench: Workbench) -> tuple[Baseline, tuple[str, ...]]:
    """Also returns the modules that a warm worker may preload."""
    runs = [_fresh_run(bench, seed) for seed in range(FRESH_RUNS)]
    tests = _classify(bench, runs)
    stable = _settle(bench, tests)
    modules = next((tuple(e["modules"]) for e in runs[0].events if "modules" in e), ())
    with Worker(bench, bench.tree, modules) as worker:
        traced = run_tests(worker, stable, patience=TRACING, trace=True)
        backwards = run_tests(worker, stable, patience=TRACING, trace=True, reverse=True)
        recorded = run_tests(worker, stable, patience=TRACING, record=True)
    for run in (traced, backwards):
        if run.ending != "finished":
            raise BuildError(f"Measuring coverage ended in a {run.ending} in {run.interrupted}")
    if not any(event.get("lines") for event in traced.events):
        raise BuildError(f"No passing test runs the library's code. {_last_words(runs[0])}")
    cases = _replayable_cases(bench, recorded)
    spawning = {e["covered"] for e in traced.events if e.get("spawned")}
    tests = [replace(test, spawns=test.test_id in spawning) for test in tests.values()]
    functions = _function_coverage(bench, traced, backwards, cases)
    return Baseline(tuple(tests), tuple(functions), tuple(cases)), modules


def _fresh_run(bench: Workbench, seed: int) -> SuiteRun:
    with Worker(bench, bench.tree) as worker:
        run = run_tests(worker, seed=seed)
    if run.ending != "finished":
        what = f"ran past {SUITE_SECONDS} seconds" if run.ending == "timeout" else "crashed"
        raise BuildError(f"Its tests {what} in {run.interrupted or 'start-up'}. {_last_words(run)}")
    if "passed" not in run.outcomes.values():
        found = f"None of its {len(run.outcomes)} tests passes" if run.outcomes else "No tests ran"
        raise BuildError(f"{found}. {_last_words(run)}")
    return run


def _last_words(run: SuiteRun) -> str:
    if run.uncollected:
        path, message = next(iter(run.uncollected.items()))
        return f"{path} cannot be imported: {message}"
    lines = [line.strip() for line in run.log.splitlines() if line.strip()]
    return f"pytest said: {' '.join(lines[-4:])[:500]}" if lines else ""


def _classify(bench: Workbench, runs: list[SuiteRun]) -> dict[str, BaselineTest]:
    reports: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in (event for run in runs for event in run.events if "test" in event):
        reports[event["test"]].append(event)
    # When one of a function's ids moves, the others may only have stayed by chance.
    moving = {i.partition("[")[0] for i in reports if any(i not in run.outcomes for run in runs)}
    tests = {}
    for test_id, events in reports.items():
        outcomes = {event["outcome"] for event in events}
        if test_id.partition("[")[0] in moving:
            excluded = "unstable id"
        elif len(outcomes) > 1:
            excluded = "flaky"
        else:
            excluded = None if outcomes == {"passed"} else outcomes.pop()
        tests[test_id] = replace(describe_test(bench, events), excluded=excluded)
    for path, message in runs[0].uncollected.items():
        whole_file = describe_test(bench, [{"test": path, "seconds": 0}])
        tests[path] = replace(whole_file, excluded=f"{UNIMPORTABLE}: {message}")
    return tests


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
    )


def _settle(bench: Workbench, tests: dict[str, BaselineTest]) -> list[BaselineTest]:
    """The stable tests, once they pass without the excluded ones, both forwards and backwards.

    Screening runs a few tests at a time, which is sound only if none needs another to go first.
    """
    while True:
        stable = [test for test in tests.values() if test.excluded is None]
        if not stable:
            raise BuildError("None of its tests gives the same result in every run")
        for reverse in (True, False):
            with Worker(bench, bench.tree) as worker:
                run = run_tests(worker, stable, patience=GRADING, reverse=reverse)
            stuck = [run.interrupted] if run.interrupted else []
            if failing := stuck or run.not_passed(test.test_id for test in stable):
                tests |= {i: replace(tests[i], excluded="depends on order") for i in failing}
                break
        else:
            return stable


def _replayable_cases(bench: Workbench, recorded: SuiteRun) -> dict[Case, Observation]:
    """Of each assertion's proposals, the first that holds alone and among all the others."""
    environment_id = bench.environment.environment_id
    pending = [
        [make_case(environment_id, e["recorded"], **p, recorded=True) for p in proposals]
        for e in recorded.events
        if recorded.outcomes.get(e.get("recorded", "")) == "passed"
        for proposals in e["proposals"]
    ]
    kept: dict[str, tuple[Case, Observation]] = {}
    alone: dict[str, Observation] = {}
    library = bench.library(bench.tree)
    with Worker(bench, library) as worker:
        while pending:
            codes = list(dict.fromkeys(c.code for c, *_ in pending if c.code not in alone))
            found = observe(worker, codes, limit=5, isolate=True, trace=True, endings_allowed=20)
            alone.update(zip(codes, found, strict=True))
            retry = []
            for case, *others in pending:
                seen = alone[case.code]
                if seen.satisfies(case.expected):
                    if seen.is_light:
                        kept.setdefault(case.code, (case, seen))
                elif others:
                    retry.append(others)
            pending = retry
    cases = [case for case, _ in kept.values()]
    clean_runs = 0
    while clean_runs < FRESH_RUNS:
        order = cases[:: -1 if clean_runs == 1 else 1]
        with Worker(bench, library) as worker:
            found = observe(worker, [case.code for case in order], limit=5, seed=clean_runs)
        failing = {
            c for c, seen in zip(order, found, strict=True) if not seen.satisfies(c.expected)
        }
        cases = [case for case in cases if case not in failing]
        clean_runs = 0 if failing else clean_runs + 1
    return {case: kept[case.code][1] for case in cases}


def _function_coverage(
    bench: Workbench, traced: SuiteRun, backwards: SuiteRun, cases: dict[Case, Observation]
) -> list[FunctionCoverage]:
    """Only the first test to need a cached result runs the function behind it. So one that other
    tests reach when the order is reversed counts as shared."""
    by_test, by_test_backwards = (
        {e["covered"]: e["lines"] for e in run.events if "covered" in e}
        for run in (traced, backwards)
    )
    by_case = {case.case_id: seen.lines for case, seen in cases.items()}
    final = next(event for event in traced.events if "shared" in event)
    rows = []
    for path in bench.modules(bench.tree):
        tests, tests_backwards, calls = (
            {name: set(lines[path]) for name, lines in traces.items() if path in lines}
            for traces in (by_test, by_test_backwards, by_case)
        )
        shared, touching = set(final["shared"].get(path, ())), final["touching"].get(path, ())
        covered = shared.union(*tests.values())
        for function in module_of(path, bench.tree[path].data).functions:
            span = set(function.span)
            test_ids = _reaching(span, tests)
            is_cached = set(test_ids) != set(_reaching(span, tests_backwards))
            rows.append(
                FunctionCoverage(
                    environment_id=bench.environment.environment_id,
                    path=path,
                    line=function.line,
                    name=function.name,
                    lines=tuple(sorted(covered & span)),
                    test_ids=test_ids,
                    case_ids=_reaching(span, calls),
                    shared=is_cached or bool(shared & span),
                    touches_system=not span.isdisjoint(touching),
                )
            )
    return rows


def _reaching(span: set[int], traces: dict[str, set[int]]) -> tuple[str, ...]:
    return tuple(name for name, lines in traces.items() if not lines.isdisjoint(span))
