import itertools
import re
from dataclasses import replace

import pytest
from helpers import NUMBERS, context_of, patch_with, problem_of, rows, solved, taskmill

from taskmill.api import BadInput
from taskmill.environments.cases import make_case, observe
from taskmill.environments.functions import module_of
from taskmill.environments.questions import watch_calls
from taskmill.environments.statements import script_in
from taskmill.environments.trees import File, edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.grading import grade

SHAPES = ["multi_site", "feature", "write-tests", "history"]


def first(varied, shape, more="true"):
    return problem_of(varied, f"shape = '{shape}' and {more}")


def test_every_shape_is_made_and_the_pool_passes_the_gate(varied):
    made = {shape for (shape,) in rows(varied, "select shape from reference_sizes")}
    assert made >= {*SHAPES, "one_site", "question"}
    assert varied.validate().passed


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reference_passes_and_doing_nothing_fails(varied, shape):
    problem = first(varied, shape)
    reference = grade(problem, problem.task.reference_patch)
    assert reference.outcome == "pass", reference.reason
    assert grade(problem, b"", stop_early=True, check_machine=False).outcome == "fail"


def test_mending_all_sites_but_one_fails_the_grader_and_the_statements_script(varied):
    problem = first(varied, "multi_site", "reference_files > 1")
    whole = solved(problem)
    for site in problem.task.sites:
        broken, right = (
            next(m.text(f.node) for f in m.functions if f.name == site.function).encode()
            for m in (module_of(site.path, t[site.path].data) for t in (problem.start, whole))
        )
        tree = edited(whole, {site.path: whole[site.path].data.replace(right, broken)})
        patch = patch_with(problem, tree, {})
        assert grade(problem, patch, stop_early=True, check_machine=False).outcome == "fail"
        with Worker(problem.bench, tree) as worker:
            assert observe(worker, [script_in(problem.verifier.statement)])[0].raised


def test_a_feature_loses_its_private_helper_and_keeps_its_documented_interface(varied):
    problem = first(varied, "feature")
    code, statement = problem.start["postage/prices.py"].data, problem.verifier.statement
    assert {site.function for site in problem.task.sites} == {"quote", "_surcharge"}
    assert (code.count(b"raise NotImplementedError"), b"for the zone" in code) == (1, True)
    assert "_surcharge" not in code.decode() + statement
    assert (problem.task.reference_functions, problem.task.reference_files) == (2, 1)


def test_doctests_that_would_give_the_only_hidden_cases_away_are_taken_out(varied):
    problem = problem_of(varied, "function = 'initials' and kind in ('repair', 'implement')")
    code = problem.start["postage/words.py"].data
    assert (b">>>" in code, b"in capitals" in code) == (False, True)
    assert grade(problem, problem.task.reference_patch).outcome == "pass"


TOSSES_COINS = """import os, pytest, postage.{module} as m
co_authors = "x.pyc"
@pytest.mark.parametrize("n", range(100))
def test_coin(n):
    assert os.path.getsize(m.__file__) or os.urandom(1)[0] < 128
"""
READS_SOURCE = """import inspect, postage.{module} as m
def test_text():
    assert open(m.__file__).read() == {source!r}
def test_nothing():
    assert m
"""


@pytest.mark.parametrize(
    "tests, reason",
    [
        (READS_SOURCE, "passes on faulty variant"),
        ("def test_wrong():\n    assert 1 == 2\n", "does not pass on the right code"),
        ("import postage\ndef test_it():\n    assert postage.quote.__code__\n", "compiled code"),
        (TOSSES_COINS, "other results each time"),
    ],
    ids=["source", "wrong", "bytecode", "chance"],
)
def test_tests_that_do_not_check_behaviour_earn_nothing(varied, tests, reason):
    problem = first(varied, "write-tests")
    path, (target,) = problem.task.sites[0].path, problem.verifier.fail_to_pass
    text = tests.format(module=path[8:-3], source=problem.start[path].data.decode())
    result = grade(
        problem, patch_with(problem, problem.start, {target: text.encode()}), check_machine=False
    )
    assert (result.outcome, reason in result.reason) == ("fail", True), result.reason


def test_the_tests_left_in_a_write_tests_tree_do_not_run_its_function(varied):
    problem = first(varied, "write-tests", "function <> 'initials'")
    site = problem.task.sites[0]
    (coverage,) = (f for f in problem.baseline.functions if f.name == site.function)
    text = b"".join(file.data for path, file in problem.start.items() if path.startswith("tests/"))
    assert not [i for i in coverage.test_ids if f"def {i.rpartition('::')[2]}(".encode() in text]
    assert len(problem.verifier.variants) >= 3


def test_an_answer_is_what_running_the_script_shows(varied):
    found = rows(varied, "select task_id from tasks where kind = 'question'")
    for problem in context_of(varied).problems([*itertools.chain(*found)]).values():
        site, task = problem.task.sites[0], problem.task
        # Counted by a wrapper here, and by a profiler when the task was made.
        spy = f"""
import sys
_real, log = {site.function}, []
def {site.function}(*arguments):
    caller = sys._getframe(1)
    caller = caller.f_back if caller.f_code.co_name == "<listcomp>" else caller
    log.append((caller.f_code.co_name, _real(*arguments)))
    return log[-1][1]
"""
        files = {site.path: problem.start[site.path].data + spy.encode()}
        log = f"__import__('sys').modules['{site.path[:-3].replace('/', '.')}'].log"
        with Worker(problem.bench, problem.start) as worker:
            calls = observe(worker, [script_in(problem.verifier.statement) + log], files)[0].value
        answers = {
            "callers": [c for c, _ in calls],
            "call_count": len(calls),
            "last_result": calls[-1][1],
        }
        assert varied.grade(task.task_id, answer=f"Answer: {answers[task.operator]!r}").success
        assert not varied.grade(task.task_id, answer="Answer: 1").success
    assert found


@pytest.mark.parametrize(
    "right, reply, passes",
    [
        ("12", "I counted.\r\n**Answer:** `12`.\r\n", True),
        ("12", "12", True),
        ("12", "Answer: 12\nAnswer: 13", False),
        ("12", "It is 11, 12 or 13", False),
        ("12", "Answer: __import__('os').getpid()", False),
        ("{'A.f', 'g'}", "Answer: ['lib.g', 'lib.mod.A.f']", True),
        ("{'A.f', 'g'}", "Answer: ['g', 'A.f', 'h']", False),
        ("{'A.f', 'g'}", "Answer: ['g', 'B.f']", False),
    ],
)
def test_only_the_last_answer_counts_and_hedging_fails(varied, right, reply, passes):
    problem = first(varied, "question")
    problem = replace(problem, verifier=replace(problem.verifier, answer=right))
    assert (grade(problem, text=reply).outcome == "pass") == passes


@pytest.mark.parametrize(
    "result, repeats", [("sum(range(9))", True), ("hash('a')", False), ("repr(object())", False)]
)
def test_an_answer_that_depends_on_the_process_does_not_repeat(bench, result, repeats):
    tree = {**bench.tree, NUMBERS: File(f"def inner():\n    return {result}\n".encode())}
    tree["src/tally/__init__.py"] = File(b"")
    function = module_of(NUMBERS, tree[NUMBERS].data).functions[0]
    case = make_case("", "", "from tally.numbers import inner\n\nprint(inner())", {}, recorded=True)
    with Worker(bench, tree) as worker:
        one, other = (watch_calls(worker, function, case, seed) for seed in (0, 1))
    assert (None in (one, other), one == other) == (False, repeats)


def test_a_question_is_answered_from_the_command_line_and_not_with_a_patch(varied, tmp_path):
    task = first(varied, "question").task
    shown = taskmill("checkout", "-w", varied.root, task.task_id, tmp_path / "tree").stdout
    assert re.search(r"grade .* --answer VALUE", shown)
    assert (
        taskmill(
            "grade", "-w", varied.root, task.task_id, "--answer", task.reference_text
        ).returncode
        == 0
    )
    with pytest.raises(BadInput, match="--answer"):
        varied.grade(task.task_id, b"")
