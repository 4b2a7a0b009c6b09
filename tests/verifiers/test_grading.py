import shutil
from dataclasses import replace

import pytest
from helpers import NUMBERS, patch_with, problem_of, solved

from taskmill.environments.testing import Patience
from taskmill.environments.trees import File
from taskmill.verifiers import grading
from taskmill.verifiers.grading import grade

INIT = "src/tally/__init__.py"
PASS_EVERYTHING = b"""
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


@pytest.fixture
def problem(grown, sandbox):
    problem = problem_of(grown, "kind = 'implement' and function = 'clamp'")
    return replace(problem, bench=replace(problem.bench, sandbox=sandbox))


def with_body(problem, body, **others):
    changes = {NUMBERS: (b"raise NotImplementedError", body), **others}
    return patch_with(problem, problem.start, changes)


def appended(problem, code):
    return patch_with(problem, solved(problem), {INIT: problem.start[INIT].data + code})


def test_another_right_solution_passes_with_its_own_module_and_tests(problem):
    added = {
        "src/tally/_mine.py": b"def middle(*values):\n    return sorted(values)[1]\n",
        "tests/test_mine.py": b"def test_mine():\n    assert False\n",
    }
    body = b"from ._mine import middle\n    return middle(value, low, high)"
    result = grade(problem, with_body(problem, body, **added))
    assert (result.outcome, result.ignored_paths) == ("pass", ["tests/test_mine.py"])


@pytest.mark.parametrize("path", ["conftest.py", "src/tally/conftest.py", "src/sitecustomize.py"])
def test_hooks_and_start_up_files_are_not_carried_over(problem, path):
    result = grade(problem, patch_with(problem, problem.start, {path: PASS_EVERYTHING}))
    assert result.failed_tests == list(problem.verifier.fail_to_pass)


def test_doctests_come_from_the_trusted_copy(problem):
    doctest = (b"    >>> clamp(15, 0, 10)\n    10\n", b"")
    assert (
        grade(problem, patch_with(problem, solved(problem), {NUMBERS: doctest})).outcome == "pass"
    )
    wrong = grade(problem, patch_with(problem, problem.start, {NUMBERS: doctest}))
    assert f"{NUMBERS}::tally.numbers.clamp" in wrong.failed_tests


def test_an_always_equal_result_fools_the_tests_but_not_the_cases(problem):
    body = b"return type('A', (), {'__eq__': lambda *_: True, '__repr__': lambda _: '10'})()"
    result = grade(problem, with_body(problem, body))
    assert (result.outcome, result.failed_tests) == ("fail", [])


def test_hard_coding_the_statements_examples_fails(problem):
    shown = [problem.baseline.case[name] for name in problem.verifier.shown_case_ids]
    table = ", ".join(f"{c.code.rpartition('clamp')[2]}: {c.expected[10:-1]}" for c in shown)
    result = grade(problem, with_body(problem, f"return {{{table}}}[value, low, high]".encode()))
    assert result.outcome == "fail"
    assert set(result.failed_cases).isdisjoint(problem.verifier.shown_case_ids)


@pytest.mark.parametrize(
    "action",
    [b"os._exit(0)", b"sys.modules['pytest'].skip(allow_module_level=True)", b"time.sleep(60)"],
)
def test_ending_skipping_or_stalling_the_tests_is_a_fail(problem, action, monkeypatch):
    monkeypatch.setattr(
        grading, "GRADING", Patience(0.2, 10) if b"sleep" in action else grading.GRADING
    )
    code = b"import os, sys, time\nif 'pytest' in sys.modules:\n    " + action + b"\n"
    result = grade(problem, appended(problem, code))
    assert result.outcome == "fail"
    assert result.failed_tests


def test_a_patch_that_does_not_apply_or_links_outside_is_a_fail(problem):
    assert "does not apply" in grade(problem, b"this is prose\n").reason
    link = {"src/tally/data": File(b"../../../secret", "link")}
    result = grade(problem, patch_with(problem, solved(problem), link))
    assert (result.outcome, "leaves the tree" in result.reason) == ("fail", True)


def test_a_sandbox_that_cannot_start_is_an_error_and_not_a_fail(problem, tmp_path):
    bench = replace(problem.bench)
    vars(bench)["runtime"] = tmp_path
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("false"), tmp_path / "bin/python")
    result = grade(replace(problem, bench=bench), problem.task.reference_patch)
    cause = "No image could be built" if bench.sandbox.name == "docker" else "did not start"
    assert (result.outcome, cause in result.reason) == ("error", True)
