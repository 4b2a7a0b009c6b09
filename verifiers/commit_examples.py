"""Chooses what a `history` statement shows: something of every new behaviour, and never all."""

import math
import re
from dataclasses import replace
from itertools import chain, groupby

from ..environments.cases import observe
from ..environments.commit_messages import without_pointers
from ..environments.commit_statements import CommitChange, TestText
from ..environments.repositories import Commit
from ..environments.statements import render, reproduction
from ..environments.trees import Tree, edited
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.records import Case
from .fairness import goes_beyond
from .measuring import Measured
from .rejections import Rejected

_MAX_TESTS, _MAX_FROM_A_TEST, _MAX_CHARACTERS, _MAX_EXCERPT_LINES = 10, 4, 900, 40
_ASSERTION = re.compile(r"\s*(assert|expect\(|self\.assert|t\.\w+\().*[^,({\[\\]$")


def require_few_tests(bench: Workbench, before: Tree) -> None:
    """What can be told before anything is run."""
    tests = CommitChange(bench, before).tests()
    if len(tests) > 2 * _MAX_TESTS:
        raise Rejected("underspecified", f"it changes {len(tests)} tests")


def commit_statement(found: Measured, commit: Commit) -> tuple[str, list[Case]]:
    """The statement, and the cases that it shows. Raises Rejected."""
    bench, change = found.bench, CommitChange(found.bench, found.before)
    changed = change.tests(found.failing_tests)
    failing = [_test_of(test_id, changed) for test_id in found.failing_tests]
    shown = _choose_cases(found.failing_cases)
    script = reproduction(shown) if shown else ""
    covered = [_test_of(case.test_id, changed) for case in shown]
    names = {test.name for test in failing if test} - {test.name for test in covered if test}
    unshown = [test for test in changed if test.name in names]
    quoted, titles = _choose_texts(found, unshown, has_hidden=bool(shown))
    excerpts = [(test.path, without_pointers(test.lines)) for test in quoted]
    if shown:
        _check_script(bench, found.before, script)
    title, body = change.message(commit.message)
    interfaces = change.interfaces()
    told = "\n".join([title, body, script, *chain(*excerpts, *interfaces)])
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


def _test_of(test_id: str, tests: list[TestText]) -> TestText | None:
    """Runners put a test's groups before its title in different ways, so the longest fit wins."""
    path, _, name = test_id.partition("[")[0].partition("::")
    if path.endswith(".py"):
        fitting = (t for t in tests if (t.path, t.name) == (path, name.rpartition("::")[2]))
    else:
        fitting = (test for test in tests if test_id.endswith(test.name))
    return max(fitting, key=lambda test: len(test.name), default=None)


def _choose_cases(failing: list[Case]) -> list[Case]:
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
    found: Measured, tests: list[TestText], has_hidden: bool
) -> tuple[list[TestText], list[str]]:
    """The tests to quote, and the titles of the others. Python's names do not describe a test."""
    if not tests and not has_hidden:
        raise Rejected("no_reproduction", "no test that it adds or changes fails before it")
    if len(tests) > _MAX_TESTS:
        raise Rejected("underspecified", "it has too many tests to show")
    names = list(dict.fromkeys(test.name for test in tests))
    titles = names[1::2] if found.bench.environment.test_command else []
    quoted = [test for test in tests if test.name not in titles]
    if not has_hidden and not titles:
        quoted = _halved(found, quoted)
    if any(len(test.lines) > _MAX_EXCERPT_LINES for test in quoted):
        raise Rejected("underspecified", "its tests are too long to show")
    return quoted, titles


def _halved(found: Measured, tests: list[TestText]) -> list[TestText]:
    """Without every second new assertion. Those must fail before the change, even by themselves."""
    files = {
        test.path: found.bench.tree[test.path].data.splitlines(keepends=True) for test in tests
    }
    halved = []
    for test in tests:
        whole = (i for i in test.added if test.lines[i].count("(") == test.lines[i].count(")"))
        assertions = [index for index in whole if _ASSERTION.match(test.lines[index])]
        lines = [line for index, line in enumerate(test.lines) if index not in assertions[1::2]]
        halved.append(replace(test, lines=lines))
        for index in (test.first_line - 1 + index for index in assertions[::2]):
            line = files[test.path][index]
            files[test.path][index] = line[: -len(line.lstrip())] + b"(0);\n"
    contents = {path: b"".join(lines) for path, lines in files.items()}
    hiding = [test for test, half in zip(tests, halved, strict=True) if half != test]
    failing = found.failing_with(edited(found.bench.tree, contents)) if hiding else []
    if not any(_test_of(test_id, hiding) for test_id in failing):
        raise Rejected("nothing_beyond_reproduction")
    return halved


def _check_script(bench: Workbench, before: Tree, script: str) -> None:
    found = []
    for tree in (before, bench.tree):
        with Worker(bench, bench.library(tree)) as worker:
            found += observe(worker, [script], limit=10, seed=1)
    if not found[0].raised or not found[1].has_value:
        raise Rejected("not_repeatable", "the reproduction behaves otherwise by itself")
