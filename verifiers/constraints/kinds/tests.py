"""The tests that a rollout adds or leaves alone. Some of these checks run them in a sandbox."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from ....environments.functions import Function
from ....environments.testing import SuiteRun
from ....environments.trees import Tree
from ..definition import Breaches, Limit, Parameters, Text, kind
from ..evidence import Broken, Evidence, Missing
from ..facts import Facts
from ..novelty import called, dotted, new_functions, new_nodes, where
from ..plans import Plan

_CRUTCHES = re.compile(
    r"(^|\.)(mock|mocker|monkeypatch|MonkeyPatch|(Magic|Async)?Mock|pytest_mock)(\.|$)"
    r"|^(pytest|unittest|self)\.(mark\.)?(skip\w*|importorskip|xfail|expectedFailure)$"
)


def _takes_tests(facts: Facts) -> list[Parameters]:
    return [{}] * (facts.is_repository and facts.changes_code)


def _is_test_function(function: Function) -> bool:
    is_fixture = any("fixture" in function.module.text(d) for d in function.node.decorator_list)
    return function.node.name.startswith("test") and not is_fixture


def _new_tests(evidence: Evidence) -> list[Function]:
    if not (found := list(filter(_is_test_function, new_functions(evidence.tests)))):
        raise Broken("No test function was added.")
    return found


def _run(evidence: Evidence, tree: Tree, tests: list[Function], trace: bool = False) -> SuiteRun:
    if evidence.run_tests is None:
        raise Missing("sandbox")
    return evidence.run_tests(tree, sorted({test.module.path for test in tests}), trace)


def _ids(run: SuiteRun, test: Function, outcome: str) -> set[str]:
    name = "::".join((test.module.path, *test.classes, test.node.name))
    return {i for i, got in run.outcomes.items() if i.partition("[")[0] == name and got == outcome}


@kind(
    "tests",
    "Add a new test function that fails on the code as it is now and passes with your change.",
    "Cover your change with a regression test: a new test function that fails without "
    "your change and passes with it.",
    draw=_takes_tests,
    meet=Plan.add_regression_test,
    topics="coverage",
)
def regression_test(evidence: Evidence) -> Breaches:
    tests, change = _new_tests(evidence), evidence.change
    after = _run(evidence, change.after, tests)
    if not (passing := {test: ids for test in tests if (ids := _ids(after, test, "passed"))}):
        yield "No new test passes with the change."
        return
    old_code = {path: file for path, file in change.before.items() if not evidence.is_test(path)}
    new_tests = {path: file for path, file in change.after.items() if evidence.is_test(path)}
    before = _run(evidence, old_code | new_tests, list(passing))
    for test, ids in passing.items():
        # The old code may also hang the test, or lack what its file imports.
        is_stopped = before.interrupted in ids or test.module.path in before.uncollected
        if is_stopped or ids & _ids(before, test, "failed"):
            return
    yield "No new test fails without the change."


def _test_files(facts: Facts) -> list[Parameters]:
    names = ("test_regressions.py", "test_reported_bugs.py", "test_edge_cases.py")
    taken = set(map(posixpath.basename, facts.tree))
    paths = [posixpath.join(facts.test_folder, name) for name in names if name not in taken]
    return [{"path": path} for path in paths for _ in _takes_tests(facts)]


def _asserts(test: Function) -> bool:
    """Itself or through a helper in its file. `assert True` does not."""
    calls = set(map(called, ast.walk(test.node)))
    helpers = [function.node for function in test.module.functions if function.node.name in calls]
    for node in (node for holder in (test.node, *helpers) for node in ast.walk(holder)):
        is_real = isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant)
        if is_real or re.fullmatch(r"assert\w*|raises|warns", called(node)):
            return True
    return False


@kind(
    "tests",
    "Add at least one test with an assertion, in a new file {path:code}. Every test function "
    "that you add must be in that file, with a name that starts with {prefix:code}.",
    "Create {path:code} and put all of your new tests there (at least one, which must assert "
    "something). Start each test function's name with {prefix:code}.",
    prefix=("test_regression_", "test_should_", "test_fixed_"),
    draw=_test_files,
    meet=lambda plan, path, prefix: plan.add_tests(plan.test_of(0, f"{prefix}case"), path),
    topics="test-names",
)
def test_placement(evidence: Evidence, path: Text, prefix: Text) -> Breaches:
    for test in (tests := _new_tests(evidence)):
        if test.module.path != path or not test.node.name.startswith(prefix):
            yield f"{where(test)} is not in {path} under a name that starts with {prefix}."
    if not any(map(_asserts, tests)):
        yield "No new test asserts anything."


def _decorators(test: Function) -> list[ast.expr]:
    """With those of its class."""
    classes = (node for node in ast.walk(test.module.node) if isinstance(node, ast.ClassDef))
    holders = [test.node, *(node for node in classes if node.name in test.classes)]
    return [decorator for holder in holders for decorator in holder.decorator_list]


def _add_cases(plan: Plan, count: int) -> None:
    names = [f"case_{number}" for number in range(count)]
    cases = "\n\n".join(plan.test_of(number, name) for number, name in enumerate(names))
    plan.add_tests(
        f'import pytest\n\n\n{cases}\n\n@pytest.mark.parametrize("case", [{", ".join(names)}])\n'
        "def test_each_case(case):\n    assert case() is None\n"
    )


@kind(
    "tests",
    "Add a new test function that uses `pytest.mark.parametrize` with at least {count} cases, "
    "asserts something, and passes on all of them.",
    "Test your change with a new parametrised test (`pytest.mark.parametrize`) that has an "
    "assertion and {count} or more cases, all passing.",
    count=(2, 3, 4),
    draw=_takes_tests,
    meet=_add_cases,
    topics="test-names",
)
def parametrized_test(evidence: Evidence, count: Limit) -> Breaches:
    tests = [
        test
        for test in _new_tests(evidence)
        if "parametrize" in map(called, _decorators(test)) and _asserts(test)
    ]
    if not tests:
        yield "No new test with an assertion uses `parametrize`."
        return
    run = _run(evidence, evidence.change.after, tests)
    if not any(len(_ids(run, t, "passed")) >= count and not _ids(run, t, "failed") for t in tests):
        yield f"No new parametrised test has {count} cases that all pass."


def _add_examples(plan: Plan) -> None:
    plan.add_regression_test()
    for number in range(1, len(plan.examples)):
        plan.add_tests(plan.test_of(number, f"test_example_{number}"))


def _statements(function: Function) -> Iterator[tuple[range, range]]:
    """Each statement that runs code: the lines that are its own, and those of all that it holds."""
    for node in (n for part in function.body for n in ast.walk(part) if isinstance(n, ast.stmt)):
        is_silent = isinstance(node, ast.Global | ast.Nonlocal) or (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        )
        if not is_silent and not (isinstance(node, ast.AnnAssign) and node.value is None):
            end, inner = (node.end_lineno or 0) + 1, getattr(node, "body", None)
            own_end = max(inner[0].lineno, node.lineno + 1) if inner else end
            yield range(node.lineno, own_end), range(node.lineno, end)


@kind(
    "tests",
    "Add new, passing test functions that between them run every statement that you add or edit "
    "in the library's functions.",
    "Each statement that you write or change in a library function must be executed "
    "by a new test function of yours that passes.",
    draw=_takes_tests,
    meet=_add_examples,
    topics="coverage",
)
def tests_cover_changes(evidence: Evidence) -> Breaches:
    tests = _new_tests(evidence)
    run = _run(evidence, evidence.change.after, tests, trace=True)
    if not (passing := {test_id for test in tests for test_id in _ids(run, test, "passed")}):
        yield "No new test passes with the change."
    traces = [event["lines"] for event in run.events if event.get("covered") in passing]
    traces += [event["shared"] for event in run.events if "shared" in event]
    for file in evidence.code:
        ran, added = {line for each in traces for line in each.get(file.path, ())}, set(file.added)
        for own, whole in (s for f in file.changed_functions for s in _statements(f)):
            if not added.isdisjoint(own) and ran.isdisjoint(whole):
                yield f"No new test runs line {own.start} of {file.path}."


@kind(
    "tests",
    "Leave the existing test files exactly as they are; do not even add to them.",
    "Do not edit, extend or delete any test file that is already there.",
    draw=lambda facts: [{}] * bool(facts.is_repository and facts.test_files),
    breach=lambda plan: plan.append(plan.facts.test_files[0], "\n\ndef test_spare():\n    pass\n"),
    topics="no-tests",
    needs="pytest",
)
def leave_tests(evidence: Evidence) -> Breaches:
    for file in evidence.change.files:
        if file.before is not None and evidence.is_test(file.path):
            yield f"{file.path} was changed."


def _imports(node: ast.AST) -> dict[str, str]:
    """Each name that a statement imports, with its whole path."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return {}
    home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return {alias.asname or alias.name: home + alias.name for alias in node.names}


def _is_crutch(imported: dict[str, str], node: ast.AST) -> bool:
    first, dot, rest = (node.arg if isinstance(node, ast.arg) else dotted(node)).partition(".")
    names = [imported.get(first, first) + dot + rest, *_imports(node).values()]
    return called(node) == "sleep" or any(map(_CRUTCHES.search, names))


@kind(
    "tests",
    "Any test that you write must do without mocks, `monkeypatch`, sleeps, skips and `xfail`.",
    "Test the real code: add no mocks, `monkeypatch`, `sleep` calls, skips or `xfail` marks "
    "to the tests.",
    draw=Facts.if_repository,
    breach=lambda plan: plan.add_tests("def test_spare(monkeypatch):\n    pass\n"),
    topics="test-style",
)
def no_mocks(evidence: Evidence) -> Breaches:
    for file in evidence.tests:
        imported = {k: v for node in ast.walk(file.new.node) for k, v in _imports(node).items()}
        for found in new_nodes([file], partial(_is_crutch, imported), edited=True):
            yield f"{found.place} has `{found.text.splitlines()[0][:80]}`."


@kind(
    "tests",
    "Do not add any test function or test file; we will write the tests ourselves.",
    "Tests are handled separately, so submit no new test functions or test files.",
    draw=_takes_tests,
    breach=Plan.add_regression_test,
    topics="no-tests test-style",
)
def no_new_tests(evidence: Evidence) -> Breaches:
    for file in evidence.tests:
        if file.before is None:
            yield f"{file.path} is a new test file."
    for test in filter(_is_test_function, new_functions(evidence.tests)):
        yield f"{where(test)} is a new test."
