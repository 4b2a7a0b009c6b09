"""Chooses what a `history` statement shows: something of every new behaviour, and never all."""

import math
import re
from itertools import groupby

from ..environments.baseline import Baseline
from ..environments.cases import observe
from ..environments.commit_statements import CommitChange, TestText
from ..environments.repositories import Commit
from ..environments.statements import render, reproduction
from ..environments.trees import Tree
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.records import Case
from .fairness import goes_beyond
from .rejections import Rejected

_MAX_TESTS, _MAX_FROM_A_TEST, _MAX_CHARACTERS, _MAX_EXCERPT_LINES = 10, 4, 900, 40
_ASSERTION = re.compile(r"\s*(assert|expect\(|self\.assert|t\.\w+\().*[^,({\[\\]$")


def require_new_tests(bench: Workbench, before: Tree) -> None:
    """What can be told before anything is run. Outside Python, examples come only from the text."""
    tests = CommitChange(bench, before).tests()
    if len(tests) > 2 * _MAX_TESTS:
        raise Rejected("underspecified", f"it changes {len(tests)} tests")
    if bench.environment.test_command and not tests:
        raise Rejected("no_reproduction", "no test that it adds or changes could be found")


def commit_statement(
    bench: Workbench,
    before: Tree,
    baseline: Baseline,
    commit: Commit,
    failing_tests: list[str],
    failing_cases: list[Case],
) -> tuple[str, list[Case]]:
    """The statement, and the cases that it shows. Raises Rejected."""
    change = CommitChange(bench, before)
    tests = [test for test in change.tests() if any(_is(test, i) for i in failing_tests)]
    shown = _choose_cases(baseline, failing_cases)
    script = reproduction(shown) if shown else ""
    unshown = [test for test in tests if not any(_is(test, case.test_id) for case in shown)]
    excerpts, titles = _choose_texts(
        unshown, has_hidden=bool(shown), is_python=bool(baseline.functions)
    )
    if shown:
        _check_script(bench, before, script)
    title, body = change.message(commit.message)
    interfaces = change.interfaces()
    told = "\n".join(
        [title, body, script, *excerpts, *(part for pair in interfaces for part in pair)]
    )
    statement = render(
        "history",
        project=bench.environment.repo_id,
        packages=bench.environment.packages,
        variant=int(commit.id, 16),
        title=title or f"Change the behaviour of {bench.environment.repo_id}",
        body=body,
        interfaces=interfaces,
        names=change.new_names(told),
        messages=change.new_messages(told),
        script=script,
        excerpts=excerpts,
        titles=titles,
        outdates_tests=True,
    )
    if change.quotes_code(statement):
        raise Rejected("answer_visible", "the statement")
    return statement, shown


def _is(test: TestText, test_id: str) -> bool:
    if test.path.endswith(".py"):
        path, _, name = test_id.partition("[")[0].partition("::")
        return (path, name.rpartition("::")[2]) == (test.path, test.name)
    return test_id.endswith(test.name)


def _choose_cases(baseline: Baseline, failing: list[Case]) -> list[Case]:
    """About half of each test's, or none if that would leave nothing new to check."""

    def function(case: Case) -> str:
        return case.test_id.partition("[")[0]

    shown: list[Case] = []
    groups = [list(found) for _, found in groupby(sorted(failing, key=function), function)]
    for cases in groups[: _MAX_TESTS + 1]:
        short = [case for case in cases if len(case.code + case.expected) <= _MAX_CHARACTERS]
        count = min(_MAX_FROM_A_TEST, math.ceil(len(cases) / 2))
        # Spread over the test, with each sort of outcome: a value, and every exception.
        spread = short[:: max(1, len(short) // count)][:count]
        errors = {c.expected: c for c in reversed(short) if c.expected.startswith('{"raises')}
        shown += spread + [c for e, c in errors.items() if all(e != s.expected for s in spread)]
    if len(groups) > _MAX_TESTS:
        raise Rejected("underspecified", "it changes more behaviours than a statement can show")
    return shown if goes_beyond(failing, shown) else []


def _choose_texts(
    tests: list[TestText], has_hidden: bool, is_python: bool
) -> tuple[list[str], list[str]]:
    """The tests to quote, and the titles of the others. Python's names do not describe a test."""
    if not tests and not has_hidden:
        raise Rejected("no_reproduction", "no test that it adds or changes fails before it")
    count = len(tests) if is_python else math.ceil(len(tests) / 2)
    quoted = tests[:: 1 if is_python else 2][:count]
    whole = has_hidden or len(quoted) < len(tests)
    excerpts = [test.lines if whole else _first_half(test) for test in quoted]
    if not whole and excerpts == [test.lines for test in quoted]:
        raise Rejected("nothing_beyond_reproduction")
    if len(tests) > _MAX_TESTS or max(map(len, excerpts), default=0) > _MAX_EXCERPT_LINES:
        raise Rejected("underspecified", "its tests are too many or too long to show")
    return ["\n".join(lines) for lines in excerpts], [t.name for t in tests if t not in quoted]


def _first_half(test: TestText) -> list[str]:
    """Without every second new assertion that has a line to itself."""
    lines = test.lines
    whole = (i for i in test.added if lines[i].count("(") == lines[i].count(")"))
    hidden = set([index for index in whole if _ASSERTION.match(lines[index])][1::2])
    return [line for index, line in enumerate(lines) if index not in hidden]


def _check_script(bench: Workbench, before: Tree, script: str) -> None:
    found = []
    for tree in (before, bench.tree):
        with Worker(bench, bench.library(tree)) as worker:
            found += observe(worker, [script], limit=10, seed=1)
    if not found[0].raised or not found[1].has_value:
        raise Rejected("not_repeatable", "the reproduction behaves otherwise by itself")
