"""Code that draws from `random` gets one verdict every time, and its luck is never required."""

from dataclasses import replace

import pytest
from helpers import NUMBERS, context_of, copy_of, problem_of

from taskmill.environments.baseline import measure_baseline
from taskmill.environments.cases import observe
from taskmill.environments.testing import run_tests
from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.exploring import explore
from taskmill.verifiers.flywheel.oracle import Oracle

COINS = b"""\
import pytest, random

AT_IMPORT = random.getrandbits(16)

@pytest.mark.parametrize("n", range(16))
def test_coin(n):
    assert (AT_IMPORT ^ random.getrandbits(32)) >> n & 1

def test_lucky():
    assert random.random() == random.Random(0).random()

def test_sure():
    assert random.random() < 1
"""


def with_files(workspace, folder, files):
    context = context_of(copy_of(workspace, folder / "workspace"))
    bench = context.bench(context.fetch("sources")[0]["environment_id"])
    for path, data in files.items():
        (bench.folder / "tree" / path).write_bytes(data)
    return bench


@pytest.fixture(scope="module")
def coins(built, tmp_path_factory):
    return with_files(built, tmp_path_factory.mktemp("coins"), {"tests/test_coins.py": COINS})


def test_a_test_has_the_same_outcome_in_every_run_and_order(coins):
    with Worker.warm(coins, coins.tree) as worker:
        runs = [run_tests(worker, reverse=reverse).outcomes for reverse in (False, True)]
    first, second = ({i: o for i, o in run.items() if "test_coin[" in i} for run in runs)
    assert first == second
    assert set(first.values()) == {"passed", "failed"}


@pytest.mark.parametrize("isolate", [False, True])
def test_a_case_gives_the_same_value_until_the_seed_changes(bench, isolate):
    codes = ["import random\nrandom.random()"] * 2
    with Worker(bench, bench.tree) as worker:
        first, second, other = (
            {seen.value for seen in observe(worker, codes, isolate=isolate, seed=seed)}
            for seed in (0, 0, 1)
        )
    assert first == second != other
    assert len(first) == 1


def test_a_test_that_passes_only_with_the_graders_seed_is_flaky(coins):
    excluded = {test.test_id: test.excluded for test in measure_baseline(coins)[0].tests}
    assert excluded["tests/test_coins.py::test_lucky"] == "flaky"
    assert excluded["tests/test_coins.py::test_sure"] is None


def test_the_audit_does_not_hold_a_rollout_to_the_references_draws(grown, tmp_path):
    problem = problem_of(grown, "kind = 'implement' and function = 'grade'")
    source = problem.bench.tree[NUMBERS].data
    drawing = source.replace(b'return "low"', b'return __import__("random").choice("abcdefgh")')
    bench = with_files(grown, tmp_path, {NUMBERS: drawing})
    problem = replace(problem, bench=bench, task=replace(problem.task, start_patch=b""))
    with Worker(problem.bench, problem.reference) as worker:
        examples = explore(Oracle(problem, worker, problem.task.sites), 100, "seed")
    assert {example.trial.seen.value for example in examples} == {"high", "middle"}
