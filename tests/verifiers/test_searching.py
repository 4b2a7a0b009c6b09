"""Inputs unlike any test's: which of them the search makes, and which it may demand."""

from dataclasses import replace

import pytest
from helpers import HARDEN, copy_of
from planting import completed, findings, function_task, import_tasks, outcomes, plant, task

from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.passes import Auditor, Solution

LAST = "found = default\nfor found in x:\n    pass\nreturn found"
LAST_CHECKS = "assert f([4, 5, 6]) == 6\nassert f([7, 8]) == 8\nassert f([]) is None"
CUT_CHECKS = "assert f([4, 5, 6, 9]) == [4, 5]\nassert f([7, 8, 9]) == [7, 8]"
TASKS = [
    function_task(
        "last",
        LAST,
        LAST_CHECKS,
        doc="The last item of an iterable, or else the default.",
        arguments="x, default=None",
    ),
    function_task(
        "last number",
        "return x[-1]",
        LAST_CHECKS.rpartition("\n")[0],
        doc="The last in a sequence of numbers.",
    ),
    function_task("cut", "return x[:2]", CUT_CHECKS, doc="A new list, of the first two."),
    function_task(
        "options",
        "return [key(n) if key else n for n in x][: limit if mode == 'head' else None]",
        "assert f([4, -5]) == [4, -5]\nassert f([1], key=None) == [1]",
        doc="Takes a mode.\n\n    Args:\n        limit (int): The most.\n    ",
        arguments="x, key=None, limit=None, mode='head'",
    ),
    function_task(
        "doctest",
        "return [g(n) for n in x]",
        "assert f([1], str) == ['1']",
        doc="Maps.\n\n    >>> twice = lambda n: 2 * n\n    >>> f([1, 2], twice)\n    [2, 4]\n    ",
        arguments="x, g",
    ),
    function_task(
        "ends",
        "return x[-1:] + x[1:-1] + x[:1]",
        "assert f([1, 2, 3]) == [3, 2, 1]\nassert f([5, 4, 4, 9]) == [9, 4, 4, 5]",
        contract="assert isinstance(x, list)",
    ),
    function_task(
        "denials",
        "x = [n for n in x if n not in banned]\nreturn x[:limit] if limit else x",
        "assert f([4, 5, 6], [5, 7]) == [4, 6]\nassert f([7, 8, 9], [1, 2]) == [7, 8, 9]",
        doc="The items of x, unchanged, up to a limit. Items must not be None. Work in place.",
        arguments="x: list, banned: 'Iterable', limit: int = None",
    ),
    function_task(
        "name",
        "return x.strip() if x else 'anonymous'",
        "assert f(' al ') == 'al'\nassert f('bo') == 'bo'",
        doc="Without padding. It is 'anonymous' if x is empty.",
    ),
    function_task(
        "quirk",
        "return x * x if x else 1",
        "assert f(2) == 4\nassert f(3) == 9",
        contract="assert isinstance(x, int)",
    ),
]


@pytest.fixture(scope="module")
def workspace(built, tmp_path_factory):
    workspace = copy_of(built, tmp_path_factory.mktemp("searching") / "workspace")
    import_tasks(workspace, *TASKS[:-1])
    return workspace


def differences(workspace, name, *bodies):
    """The first for each body, as if the task were to implement a library's function."""
    problem = task(workspace, name)
    if name not in ("ends", "name"):
        problem = replace(problem, task=replace(problem.task, kind="implement"))
    with Worker(problem.bench, problem.reference) as own, Worker(problem.bench, own.tree) as other:
        auditor = Auditor(problem, own, other, 400, "")
        found = [auditor.compare(Solution(problem, completed(problem, body))) for body in bodies]
    return [each.differences[0].example if each.differences else None for each in found]


def test_an_iterable_may_be_an_iterator_and_its_items_and_a_default_may_be_falsy(workspace):
    indexing, falsy, defaulting, right = differences(
        workspace,
        "last",
        "return x[-1] if x else default",
        "x = list(x)\nreturn default if not x else 'none' if x[-1] is None else x[-1]",
        "x = list(x)\nreturn x[-1] if x else default or None",
        "return [default, *x][-1]",
    )
    assert (indexing.basis, "f(iter([" in indexing.code) == ("documented", True)
    assert (falsy.basis, "None])" in falsy.code) == ("generic", True)
    assert defaulting.basis == "documented"
    assert defaulting.code.endswith("f([], default=0)")
    assert right is None


def test_items_keep_the_type_that_the_docs_give_them(workspace):
    assert differences(workspace, "last number", "return x[len(x) - 1] + 0") == [None]


def test_an_input_must_be_left_alone_where_the_docs_promise_a_new_value(workspace):
    (found,) = differences(workspace, "cut", "del x[2:]\nreturn x")
    assert found.basis
    assert found.code.endswith("\nargument_after_the_call")


def test_an_option_takes_its_documented_type_and_no_word_that_the_docs_lack(workspace):
    items = "x = [key(n) if key else n for n in x]\n"
    zero, strict = differences(
        workspace,
        "options",
        items + "return x[:limit] if limit and mode == 'head' else x",
        items + "return x[:limit] if mode == 'head' and (limit or 0) >= 0 else None",
    )
    assert (zero.basis, "limit=0" in zero.code) == ("documented", True)
    assert strict.basis is None


def test_nothing_is_demanded_that_the_docs_deny_or_say_of_another_argument(workspace):
    bodies = (
        "banned = list(banned)\nx[:] = [n for n in x if n not in banned]\nreturn x[:limit]",
        "return [n for n in x if n not in banned and n is not None][: limit or None]",
    )
    assert not any(found and found.basis for found in differences(workspace, "denials", *bodies))


def test_a_result_that_the_docs_give_is_demanded_however_odd(workspace):
    (found,) = differences(workspace, "name", "return x.strip()")
    assert (found.basis, found.code[-5:]) == ("documented", "f('')")


def test_a_doctest_of_several_statements_is_a_seed(workspace):
    (found,) = differences(workspace, "doctest", "return [str(n) for n in x]")
    assert found.basis
    assert "twice = lambda" in found.code


def test_where_the_reference_breaks_its_own_rule_nothing_is_demanded(workspace):
    right, wrong = differences(
        workspace,
        "ends",
        "return x[-1:] + x[1:-1] + x[:1] if len(x) > 1 else x",
        "return x[::-1]",
    )
    assert (right.basis, "may be at fault" in right.doubt) == (None, True)
    assert wrong.basis == "stated"


def test_an_added_case_that_every_checkpoint_fails_alike_is_put_to_the_user(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace", harden=HARDEN | {"look_ahead": True})
    import_tasks(workspace, TASKS[-1])
    workspace.harden()
    problem = task(workspace, "quirk")
    plant(workspace, problem, {"times": "return x * x", "power": "return x**2"})
    workspace.harden()
    assert not findings(workspace)
    plant(workspace, problem, {"pow": "return pow(x, 2)", "guess": "return 5 * x - 6"}, "new")
    workspace.harden()
    (found,) = findings(workspace).values()
    assert (found["status"], found["code"][-4:], found["rollout"]) == ("open", "f(0)", "gives 0")
    workspace.confirm_finding(found["finding_id"])
    plant(workspace, problem, {"sizes": "return abs(x) ** 2"}, "new")
    workspace.harden()
    assert (len(findings(workspace)), set(outcomes(workspace).values())) == (1, {"fail"})
    workspace.dismiss_finding(found["finding_id"])
    assert [name for name, outcome in outcomes(workspace).items() if outcome != "pass"] == ["guess"]
