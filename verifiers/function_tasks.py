"""Admits `function` tasks. Each is a revision of one small environment, and they share a worker."""

from dataclasses import replace

from ..environments.baseline import TRACING, Baseline, function_coverage, proposed_cases
from ..environments.cases import observe
from ..environments.functions import module_of, outline
from ..environments.history import revision_of
from ..environments.pools import FunctionRow
from ..environments.pools.functions import SOLUTION, TESTS
from ..environments.steadiness import describe_test
from ..environments.testing import GRADING, run_tests
from ..environments.trees import File
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.ids import digest
from ..warehouse.records import BaselineTest, Case, Site
from .drafts import Admitted, Draft
from .rejections import Rejected

EMPTY_TREE = {SOLUTION: File(b"")}
_SECONDS = 60


def admit_function(draft: Draft, row: FunctionRow, base: Workbench, worker: Worker) -> Admitted:
    """The reference must pass the original tests in both orders, and the bare prompt must not."""
    tree = {SOLUTION: File(row.solution.encode()), TESTS: File(row.tests.encode())}
    bench = revision_of(base, tree)
    # A prompt's examples are no part of the original tests.
    bench = replace(bench, environment=replace(bench.environment, test_options=()))
    worker.move_to(bench)
    first = run_tests(worker, seconds=_SECONDS, stall=0)
    if failed := first.not_passed(row.test_ids):
        said = next(iter(first.uncollected.values()), None) or f"{failed[0]} does not pass"
        raise Rejected(
            "reference_fails", said if first.ending == "finished" else first.describe_ending()
        )
    tests = [describe_test(bench, [e]) for e in first.events if e.get("test") in row.test_ids]
    second = run_tests(worker, tests, patience=TRACING, record=True, reverse=True, seed=1)
    if second.ending == "finished" and second.not_passed(row.test_ids):
        raise Rejected("not_repeatable", "the reference fails in a second run")
    start = {SOLUTION: File(row.prompt.encode())}
    blank = run_tests(worker, tests, {SOLUTION: start[SOLUTION].data}, patience=GRADING)
    if not (failing := blank.not_passed(row.test_ids)):
        raise Rejected("no_failing_test")
    baseline = _baseline(worker, tests, proposed_cases(bench, second, tests))
    function = next(
        f
        for f in reversed(module_of(SOLUTION, tree[SOLUTION].data).functions)
        if f.name == row.name
    )
    key = digest("function", outline(function.node), row.tests.replace(row.name, ""))
    draft = replace(draft, sites=(Site(SOLUTION, row.name),))
    task = draft.task(bench, start, {SOLUTION: tree[SOLUTION]}, [key])
    verifier = draft.tested(row.statement, baseline, failing, ())
    verifier = replace(verifier, reason="The original tests, and the calls recorded under them.")
    needs = (*baseline.rows, base.environment, bench.environment)
    return Admitted(replace(task, preconditions=row.preconditions), verifier, needs)


def _baseline(worker: Worker, tests: list[BaselineTest], proposed: list[list[Case]]) -> Baseline:
    """Of each assertion's cases, the first that holds alone and after the others."""
    every = [case for cases in proposed for case in cases]
    codes = [case.code for case in every]
    alone = observe(worker, codes, limit=2, isolate=True, trace=True, endings_allowed=len(codes))
    in_a_row = observe(worker, codes[::-1], limit=2, endings_allowed=len(codes))[::-1]
    sound = {
        case: seen
        for case, seen, again in zip(every, alone, in_a_row, strict=True)
        if seen.is_light and seen.satisfies(case.expected) and again.satisfies(case.expected)
    }
    firsts = filter(None, (next((c for c in cases if c in sound), None) for cases in proposed))
    kept = {case.code: case for case in firsts}.values()
    by_test = {test.test_id: {} for test in tests}
    for case in kept:
        by_test[case.test_id].setdefault(SOLUTION, []).extend(sound[case].lines[SOLUTION])
    functions = function_coverage(
        worker.bench, by_test, by_test, {}, {}, {c: sound[c] for c in kept}
    )
    return Baseline(tuple(tests), tuple(functions), tuple(kept))
