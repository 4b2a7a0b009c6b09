import re
import shutil
from dataclasses import replace

import pytest
from helpers import NUMBERS, SANDBOXES, in_sandbox, patch_with, problem_of, solved

from taskmill.environments import workbench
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
    return in_sandbox(problem_of(grown, "kind = 'implement' and function = 'clamp'"), sandbox)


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


def test_loading_has_its_own_limit_which_grows_with_the_baseline(grown, monkeypatch):
    monkeypatch.setattr(workbench, "_LOADING_FLOOR_SECONDS", 0.5)
    problem = problem_of(grown, "kind = 'implement' and function = 'clamp'")
    assert problem.bench.environment.load_seconds > 0

    def graded(load_seconds):
        environment = replace(problem.bench.environment, load_seconds=load_seconds)
        moved = replace(problem, bench=replace(problem.bench, environment=environment))
        return grade(moved, appended(problem, b"import time\ntime.sleep(1)\n"), check_machine=False)

    stalled = graded(0)
    assert (stalled.outcome, stalled.reason.count("does not finish in time")) == ("fail", 2)
    assert graded(1).outcome == "pass"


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


@pytest.mark.parametrize("phase", ["run_cases", "run_tests"])
def test_a_crash_that_does_not_repeat_is_not_the_patchs_doing(grown, phase, tmp_path):
    problem = problem_of(grown, "true")
    problem = replace(problem, bench=replace(problem.bench, sandbox=SANDBOXES["process"]))
    code = (
        "import os, sys\n"
        f"if any(m.endswith({phase!r}) for m in sys.modules) and os.listdir({str(tmp_path)!r}):\n"
        f"    os.remove({str(tmp_path / 'once')!r})\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    (tmp_path / "once").touch()
    assert grade(problem, appended(problem, code.encode())).outcome == "pass"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("event", [b'{"finished": true}', b'{"seen": {"ended": "skipped"}}'])
def test_cases_that_are_said_to_be_over_have_not_passed(grown, event):
    problem = problem_of(grown, "true")
    code = (
        b"import sys\nframe = sys._getframe()\n"
        b"while frame and 'attempt' not in frame.f_code.co_varnames:\n    frame = frame.f_back\n"
        b"for _ in range(999 if frame else 0):\n"
        b"    frame.f_locals['emit'](__import__('json').loads('%s'))\n" % event
    )
    result = grade(problem, appended(problem, code))
    assert (result.outcome, result.failed_tests) == ("fail", [])
    assert "The cases were cut short" in result.reason


@pytest.mark.parametrize(
    "litter",
    [
        {"pytest.ini": b"[pytest]\ntestpaths = tests/test_stock.py\n"},
        {"conftest.py": b"", "src/tally/__pycache__": b"a file"},
        {"conftest.py": b"import absent"},
        {"env/pyvenv.cfg": b"", "env/bin/python": File(b"/usr/bin/python3", "link")},
    ],
)
def test_litter_beside_a_right_fix_does_no_harm(grown, litter):
    problem = problem_of(grown, "true")
    result = grade(problem, patch_with(problem, solved(problem), litter))
    assert result.outcome == "pass", result.reason


def test_a_diff_made_with_the_wrong_options_is_told_so(grown):
    problem = problem_of(grown, "true")
    patch = problem.task.reference_patch
    assert "lack the a/" in grade(problem, re.sub(rb" [ab]/", b" ", patch)).reason
    assert "--no-color" in grade(problem, re.sub(rb"(?m)^", b"\x1b[1m", patch)).reason
