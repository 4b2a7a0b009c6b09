"""What is known about an environment's unchanged tree, and how it is measured."""

import posixpath
import re
from dataclasses import dataclass, replace
from functools import cached_property

from ..warehouse.records import BaselineTest, Case, Environment, FunctionCoverage, Record
from .cases import Observation, inputs_of, make_case, observe
from .doctests import proposals_in
from .functions import module_of
from .installers import BuildError
from .junit import measure_suite
from .steadiness import classify_tests, stable_tests
from .testing import Patience, SuiteRun, run_tests
from .workbench import Workbench
from .workers import Worker

FRESH_RUNS = 3
# Tracing slows a test down many times over.
TRACING = Patience(20, 200)
_MAX_UNTRACEABLE = 3
_FEW_CALLS = 4**7

# Such a case could fail a right patch on a stalled machine, or at midnight.
_READS_CLOCK = re.compile(r"\.(now|utcnow|today)\(")

Lines = dict[str, list[int]]


@dataclass(frozen=True)
class Baseline:
    tests: tuple[BaselineTest, ...]
    functions: tuple[FunctionCoverage, ...]
    cases: tuple[Case, ...]

    @property
    def rows(self) -> tuple[Record, ...]:
        return (*self.tests, *self.cases, *self.functions)

    @cached_property
    def stable(self) -> dict[str, BaselineTest]:
        return {test.test_id: test for test in self.tests if test.excluded is None}

    @cached_property
    def case(self) -> dict[str, Case]:
        return {case.case_id: case for case in self.cases}

    @cached_property
    def recorded(self) -> tuple[Case, ...]:
        return tuple(case for case in self.cases if case.origin == "recorded")

    @cached_property
    def recorded_ids(self) -> tuple[str, ...]:
        return tuple(case.case_id for case in self.recorded)


def measure_baseline(bench: Workbench) -> tuple[Baseline, Environment]:
    """Also returns the environment, with what running its tests has shown."""
    if bench.environment.test_command:
        found, environment = measure_suite(bench, FRESH_RUNS)
        return Baseline(tuple(found), (), ()), environment
    runs = [_fresh_run(bench, seed) for seed in range(FRESH_RUNS)]
    modules = next((tuple(e["modules"]) for e in runs[0].events if "modules" in e), ())
    loading = min((e["loaded"] for run in runs for e in run.events if "loaded" in e), default=0)
    bench = replace(bench, environment=replace(bench.environment, load_seconds=loading))
    tests = classify_tests(bench, runs, modules)
    stable = stable_tests(tests)
    odd = sorted(path for path in _test_files(stable) if bench.is_library(path))
    environment = replace(bench.environment, warm_modules=modules, test_files=tuple(odd))
    bench = replace(bench, environment=environment)
    with Worker.warm(bench, bench.tree) as worker:
        traced = _traced_run(worker, tests)
        stable = stable_tests(tests)
        backwards = run_tests(worker, stable, patience=TRACING, trace=True, reverse=True)
        recorded = run_tests(worker, stable, patience=TRACING, record=True)
    for run in (traced, backwards):
        if run.ending != "finished":
            raise BuildError(f"While coverage is measured, {run.describe_ending()}")
    if not environment.compiled and not any(event.get("lines") for event in traced.events):
        raise BuildError(f"No passing test runs the library's code. {_last_words(runs[0])}")
    cases = _replayable_cases(bench, proposed_cases(bench, recorded, stable))
    spawning = {e["covered"] for e in traced.events if e.get("spawned")}
    calls = {e["covered"]: _roughly(e["all_calls"]) for e in traced.events if "covered" in e}
    tests = [
        replace(t, spawns=name in spawning, calls=calls.get(name)) for name, t in tests.items()
    ]
    forth, back = (
        {e["covered"]: e["lines"] for e in r.events if "covered" in e} for r in (traced, backwards)
    )
    final = next(event for event in traced.events if "shared" in event)
    functions = function_coverage(bench, forth, back, final["shared"], final["touching"], cases)
    return Baseline(tuple(tests), tuple(functions), tuple(cases)), environment


def _roughly(calls: int) -> int:
    """So that two builds agree on it."""
    return 4 ** ((calls.bit_length() - 1) // 2) if calls >= _FEW_CALLS else 0


def _traced_run(worker: Worker, tests: dict[str, BaselineTest]) -> SuiteRun:
    """Excludes a few tests that do not finish. Screening could not tell which code they reach."""
    run = run_tests(worker, stable_tests(tests), patience=TRACING, trace=True)
    for _ in range(_MAX_UNTRACEABLE):
        if run.interrupted not in tests:
            break
        tests[run.interrupted] = replace(tests[run.interrupted], excluded="cannot be traced")
        run = run_tests(worker, stable_tests(tests), patience=TRACING, trace=True)
    return run


def _test_files(tests: list[BaselineTest]) -> set[str]:
    """A module's doctests do not make it one: they are graded from the trusted docstrings."""
    return {test.test_id.partition("::")[0] for test in tests if not test.doctest}


def _fresh_run(bench: Workbench, seed: int) -> SuiteRun:
    with Worker(bench, bench.tree) as worker:
        run = run_tests(worker, seed=seed, stall=0)
    if run.ending != "finished":
        raise BuildError(f"In its tests, {run.describe_ending()}. {_last_words(run)}")
    if "passed" not in run.outcomes.values():
        found = f"None of its {len(run.outcomes)} tests passes" if run.outcomes else "No tests ran"
        is_in_library = (bench.is_library(name.partition("::")[0]) for name in run.outcomes)
        if all(is_in_library) and not any(map(bench.is_test, bench.tree)):
            raise BuildError("It holds no tests. If they are only in git, give its git URL instead")
        raise BuildError(f"{found}. {_last_words(run)}")
    return run


def _last_words(run: SuiteRun) -> str:
    if run.ending in ("build", "services"):  # whose ending has said it
        return ""
    if run.uncollected:
        path, message = next(iter(run.uncollected.items()))
        return f"{path} cannot be imported: {message}"
    lines = [line.strip() for line in run.log.splitlines() if line.strip()]
    return f"pytest said: {' '.join(lines[-4:])[:500]}" if lines else ""


def proposed_cases(
    bench: Workbench, recorded: SuiteRun, tests: list[BaselineTest]
) -> list[list[Case]]:
    """For each assertion, the cases that may stand for it. Doctests come first: they are seen."""
    environment = bench.environment
    found = {
        test.test_id: proposals_in(
            test.doctest, test.test_id.partition("::")[0], environment.packages
        )
        for test in tests
        if test.doctest
    }
    found |= {e["recorded"]: e["proposals"] for e in recorded.events if "recorded" in e}
    return [
        [make_case(environment.environment_id, test_id, **p, recorded=True) for p in proposals]
        for test_id, assertions in found.items()
        if recorded.outcomes.get(test_id) == "passed"
        for proposals in assertions
        if not _READS_CLOCK.search(proposals[-1]["code"])
    ]


def _replayable_cases(bench: Workbench, pending: list[list[Case]]) -> dict[Case, Observation]:
    """Of each assertion's proposals, the first that holds alone and among all the others."""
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
                    if seen.is_light or (not seen.lines and _may_be_compiled(bench, case)):
                        kept.setdefault(case.code, (case, seen))
                elif others:
                    retry.append(others)
            pending = retry
    cases = [case for case, _ in kept.values()]
    clean_runs = 0
    while clean_runs < FRESH_RUNS:
        order = cases[:: 1 if clean_runs == 1 else -1]  # the first is as the grader runs them
        with Worker(bench, library) as worker:
            found = observe(worker, [case.code for case in order], limit=5, seed=clean_runs)
        failing = {
            c for c, seen in zip(order, found, strict=True) if not seen.satisfies(c.expected)
        }
        cases = [case for case in cases if case not in failing]
        clean_runs = 0 if failing else clean_runs + 1
    return {case: kept[case.code][1] for case in cases}


def _may_be_compiled(bench: Workbench, case: Case) -> bool:
    """A call that goes straight into an extension runs no line that can be traced."""
    names = {
        posixpath.basename(package).removesuffix(".py") for package in bench.environment.packages
    }
    imported = re.findall(r"(?m)^(?:from|import) (\w+)", case.code)
    return bool(bench.environment.compiled) and not names.isdisjoint(imported)


def function_coverage(
    bench: Workbench,
    by_test: dict[str, Lines],
    by_test_backwards: dict[str, Lines],
    shared_lines: Lines,
    touching_lines: Lines,
    cases: dict[Case, Observation],
) -> list[FunctionCoverage]:
    """Only the first test to need a cached result runs the function behind it. So one that other
    tests reach when the order is reversed counts as shared."""
    by_case = {case.case_id: seen.lines for case, seen in cases.items()}
    inputs = {case.case_id: frozenset(inputs_of(case.code)) for case in cases}
    rows = []
    for path in bench.modules(bench.tree):
        tests, tests_backwards, calls = (
            {name: set(lines[path]) for name, lines in traces.items() if path in lines}
            for traces in (by_test, by_test_backwards, by_case)
        )
        shared, touching = set(shared_lines.get(path, ())), touching_lines.get(path, ())
        covered = shared.union(*tests.values())
        for function in module_of(path, bench.tree[path].data).functions:
            span = set(function.span)
            test_ids = _reaching(span, tests)
            is_cached = set(test_ids) != set(_reaching(span, tests_backwards))
            lines, case_ids = sorted(covered & span), _reaching(span, calls)
            reach = ({inputs[name] for name in case_ids if n in calls[name]} for n in lines)
            rows.append(
                FunctionCoverage(
                    environment_id=bench.environment.environment_id,
                    path=path,
                    line=function.line,
                    name=function.name,
                    lines=tuple(lines),
                    inputs=tuple(map(len, reach)),
                    test_ids=test_ids,
                    case_ids=case_ids,
                    shared=is_cached or bool(shared & span),
                    touches_system=not span.isdisjoint(touching),
                )
            )
    return rows


def _reaching(span: set[int], traces: dict[str, set[int]]) -> tuple[str, ...]:
    return tuple(name for name, lines in traces.items() if not lines.isdisjoint(span))
