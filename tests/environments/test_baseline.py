import ast
import json
from dataclasses import replace

from taskmill.environments.baseline import proposed_cases
from taskmill.environments.flaws import slips
from taskmill.environments.functions import module_of
from taskmill.environments.guest.naming import PublicNames
from taskmill.environments.guest.slicing import History
from taskmill.environments.screening import Screen
from taskmill.environments.testing import SuiteRun, run_tests
from taskmill.environments.trees import File, edited
from taskmill.environments.workers import Worker


def function(baseline, name):
    return next(f for f in baseline.functions if f.name == name)


def test_the_layout_and_lock_are_worked_out(bench):
    environment = bench.environment
    assert (environment.repo_id, environment.packages) == ("tally", ("src/tally",))
    assert any(line.startswith("pytest==") for line in environment.lock)
    assert not list(bench.runtime.rglob("tally*"))


def test_unsteady_tests_are_excluded_with_their_reason(baseline):
    found = {(t.test_id.split("::")[1].split("[")[0], t.excluded) for t in baseline.tests}
    assert {pair for pair in found if pair[1]} == {
        ("test_needs_the_one_before", "depends on order"),
        ("test_moving_id", "unstable id"),
        ("test_skipped", "skipped"),
        ("test_expected_to_fail", "xfailed"),
    }
    assert "src/tally/numbers.py::tally.numbers.clamp" in baseline.stable


def test_assertions_become_cases_that_pin_no_more_than_the_test_did(baseline):
    cases = {c.code.partition("\n\n")[2]: json.loads(c.expected) for c in baseline.cases}
    assert cases["grade(95)"] == {"value": "high"}
    assert cases["items = [1, 2, 3]\ntotal(items)"] == {"value": 6}
    assert cases["chunks([1], 0)"] == {"raises": "builtins.ValueError"}
    assert cases["span([1, 2]) > 0"] == cases["bool(span([8]))"] == {"value": True}
    sequence = "stock = Stock(10)\nstock.add('nut', 3)\nstock.add('nut')\nstock.size()"
    assert cases[sequence] == {"value": 4}
    assert cases["stock = Stock(2)\nstock.add('nut', 9)"] == {"raises": "tally.stock.StockError"}


def test_no_case_uses_a_private_name_or_a_file(baseline):
    assert not [case for case in baseline.cases if "_powers" in case.code or "Path" in case.code]


def test_coverage_marks_import_time_use_cached_results_and_contact_with_the_system(baseline):
    assert {f.name for f in baseline.functions if f.shared} == {"_powers", "_cents"}
    assert {f.name for f in baseline.functions if f.touches_system} == {"save"}
    assert function(baseline, "total").test_ids == ("tests/test_numbers.py::test_total",)


def test_the_fast_path_finds_the_same_failures_as_a_fresh_run_of_everything(bench, baseline):
    everything, compared = list(baseline.stable.values()), 0
    with Screen.open(bench, baseline) as screen:
        for coverage in baseline.functions:
            module = module_of(coverage.path, bench.tree[coverage.path].data)
            target = next(f for f in module.functions if f.line == coverage.line)
            candidate = next(flaw for flaw in slips(target, coverage) if flaw.is_valid)
            _, failing = screen.run(screen.tests(coverage), candidate.files)
            with Worker(bench, edited(bench.tree, candidate.files)) as fresh:
                truth = run_tests(fresh, everything).not_passed(baseline.stable)
            assert [test.test_id for test in failing] == truth, coverage.name
            compared += bool(truth)
    assert compared >= 6 and screen.for_tests.swapped >= 6


def test_an_example_that_reads_the_clock_or_the_machine_gives_no_case(bench, baseline):
    text = ">>> age(datetime.now())\n0\n>>> import os\n>>> age(os.getpid())\n1\n>>> age(7)\n2\n"
    test = replace(baseline.tests[0], test_id="src/tally/numbers.py::tally.age", doctest=text)
    run = SuiteRun({test.test_id: "passed"}, {}, "finished", None, [], "", [])
    ((case,),) = proposed_cases(bench, run, [test])
    assert case.code == "from tally.numbers import age\n\nage(7)"


def test_a_tuple_of_arguments_is_spread_into_the_call():
    history, scope = History(PublicNames(set())), {"case": ([1], 2)}
    statement = history.translate(ast.parse("print(*case, 3)").body[0], scope)
    assert history.programs(statement)[0].endswith("print([1], 2, 3)")


def test_a_named_file_runs_though_it_lies_in_a_package_that_has_doctests(bench):
    options, target = ("--taskmill-doctests=src/tally",), "src/tally/checks.py"
    bench = replace(bench, environment=replace(bench.environment, test_options=options))
    with Worker(bench, {**bench.tree, target: File(b"def test_one(): pass\n")}) as worker:
        assert run_tests(worker, only=[target]).outcomes == {f"{target}::test_one": "passed"}
