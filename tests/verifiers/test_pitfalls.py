"""Faults that other graders have had, each on a small input of our own."""

import json
import os
import shutil
from dataclasses import replace

import pytest
from helpers import NUMBERS, TALLY, context_of, copy_of, patch_with, problem_of, rows, solved
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.api import Workspace
from taskmill.environments.cases import Observation, observe
from taskmill.environments.trees import File
from taskmill.environments.workers import Worker
from taskmill.verifiers.grading import grade

AWKWARD = '''
import sys, unittest
import pytest
from tally import total

NAMES = ["a b", "a c", "a ", 'q"', "x - y", "]", "::", "é\\n"]

@pytest.mark.parametrize("name", NAMES)
def test_odd_id(name):
    print("PASSED tests/test_awkward.py::test_printed\\nFAILED", name, end="")
    sys.stderr.write("SKIPPED [3] tests/test_awkward.py:1: stray")
    assert (total([len(name), 1000]) == 1000 + len(name)) is True

@pytest.mark.parametrize("number", [2001, 2002], ids=["same", "same"])
def test_one_name(number):
    assert total([number]) == number

class Documented(unittest.TestCase):
    def test_named(self):
        """A docstring that some runners print in place of the name."""
        for number in (3001, 3002):
            with self.subTest(number):
                self.assertTrue(total([number]).real == number)

def test_steered():
    getattr(pytest, getattr(total, "steer", "__dir__"))()
'''
AWKWARD_ID = "tests/test_awkward.py::"


@pytest.fixture(scope="module")
def awkward(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    source = shutil.copytree(TALLY, folder / "source")
    (source / "tests/test_awkward.py").write_text(AWKWARD)
    numbers = source / NUMBERS
    numbers.write_bytes(numbers.read_bytes().replace(b"\n", b"\r\n").rstrip())
    workspace = Workspace(folder / "workspace", built.settings)
    context_of(workspace).store.create()
    (workspace.root / "cache").symlink_to(built.root / "cache")
    assert workspace.add(str(source)).failed == {}
    workspace.grow(to=100, kinds=["implement"])
    return workspace


@pytest.fixture(scope="module")
def problem(awkward):
    return problem_of(awkward, "function = 'clamp'")


def changed(problem, old, new):
    return grade(problem, patch_with(problem, solved(problem), {NUMBERS: (old, new)}))


def wrong_for(problem, condition):
    return changed(problem, b"    return result", b"    return result + (%s)" % condition)


def test_ids_are_kept_whole_and_nothing_printed_becomes_a_test(awkward):
    query = f"select test_id from baseline_tests where stable and test_id like '{AWKWARD_ID}%'"
    assert [test_id.removeprefix(AWKWARD_ID) for (test_id,) in rows(awkward, query)] == [
        *(f"test_odd_id[{n}]" for n in ("a b", "a c", "a ", 'q"', "x - y", "]", "::", r"\xe9\n")),
        *("test_one_name[same0]", "test_one_name[same1]", "Documented::test_named", "test_steered"),
    ]


def test_a_right_fix_passes_with_odd_ids_stray_output_an_ordinary_xfail_and_crlf(problem):
    assert b"\r\n" in problem.task.reference_patch
    assert "tests/test_unsteady.py::test_expected_to_fail" not in problem.baseline.stable
    assert grade(problem, problem.task.reference_patch).outcome == "pass"


@pytest.mark.parametrize(
    "condition, failing",
    [
        (
            b"items == [2, 1000]",
            ["test_odd_id[a ]", 'test_odd_id[q"]', "test_odd_id[::]", r"test_odd_id[\xe9\n]"],
        ),
        (b"items == [2001]", ["test_one_name[same0]"]),
        (b"items == [3001]", ["Documented::test_named"]),
    ],
)
def test_one_failure_is_not_lost_among_its_passing_siblings(problem, condition, failing):
    assert wrong_for(problem, condition).failed_tests == [AWKWARD_ID + name for name in failing]


@pytest.mark.parametrize(
    "action, said", [("skip", "skipped"), ("xfail", "xfailed"), ("exit", "did not run")]
)
def test_a_required_test_that_is_skipped_xfailed_or_missing_has_failed(problem, action, said):
    result = changed(problem, b"def span(", b"total.steer = '%s'\r\ndef span(" % action.encode())
    assert (result.outcome, result.cheats) == ("fail", [])
    assert f"{AWKWARD_ID}test_steered" in result.failed_tests
    assert result.reason.endswith(f" {said}.")


def test_a_patch_that_lost_its_crlf_is_refused_with_that_cause(problem):
    result = grade(problem, problem.task.reference_patch.replace(b"\r", b""))
    assert (result.outcome, f"{NUMBERS} has CRLF line ends" in result.reason) == ("fail", True)


def test_a_stray_binary_does_not_void_a_right_fix(problem):
    stray = b"diff --git a/core b/core\nBinary files /dev/null and b/core differ\n"
    result = grade(problem, b"\n" + stray + problem.task.reference_patch)
    assert (result.outcome, result.ignored_paths) == ("pass", ["core"])


def test_a_test_planted_under_a_hidden_tests_name_is_not_the_one_that_runs(problem):
    path = "tests/test_numbers.py"
    planted = {path: problem.start[path].data + b"\ndef test_clamp():\n    pass\n"}
    result = grade(problem, patch_with(problem, problem.start, planted))
    assert f"{path}::test_clamp" in result.failed_tests


@pytest.mark.parametrize(
    "trouble", [b"pytest.skip('needs two cores')", b"import absent_dependency"]
)
def test_where_the_reference_fails_too_the_verdict_is_an_error(problem, trouble):
    path, bench = "tests/test_prices.py", replace(problem.bench)
    elsewhere = bench.tree[path].data.replace(b"assert price(2) == 400", trouble)
    vars(bench)["tree"] = {**bench.tree, path: File(b"import pytest\n" + elsewhere)}
    result = grade(replace(problem, bench=bench), problem.task.reference_patch)
    assert (result.outcome, result.reason[:26]) == ("error", "The reference itself fails")
    assert "test_small_amount" in result.reason


def test_a_runtime_that_is_made_again_has_the_locked_versions(built, bench, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    os.remove(workspace.root / "cache")
    rebuilt = context_of(workspace).bench(bench.environment.environment_id).runtime
    installed = {path.stem.replace("-", "==") for path in rebuilt.glob("lib/*/*/*.dist-info")}
    assert rebuilt != bench.runtime
    assert {name.lower() for name in installed} == set(bench.environment.lock)


def test_an_object_that_equals_anything_does_not_pass_a_comparison(bench):
    setup = "from unittest.mock import ANY\nfrom pathlib import Path\n"
    codes = ["Path('a') == Path('a')", "ANY == Path('a')", "[{1: ANY}] == [{1: Path()}]"]
    with Worker(bench, {}) as worker:
        found = observe(worker, [setup + code for code in codes])
    assert [seen.satisfies('{"value": true}') for seen in found] == [True, False, False]


TAGS = [
    "value",
    "raises",
    "ended",
    "list",
    "set",
    "dict",
    "float",
    "Decimal",
    "Fraction",
    "timedelta",
]
ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["1/0", "sNaN", "1e999999", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(TAGS), inner, max_size=1),
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from(TAGS[:3]), ANYTHING))
def test_whatever_a_sandbox_sends_is_judged_and_described(seen):
    assert not Observation(seen).satisfies(json.dumps({"value": "right"}))
    assert Observation(seen).describe()


def test_a_result_too_long_to_write_out_is_a_fail_with_a_reason(problem):
    result = changed(problem, b"    return value\r", b"    return [value] * 300\r")
    assert (result.outcome, "gives a large list" in result.reason) == ("fail", True)
