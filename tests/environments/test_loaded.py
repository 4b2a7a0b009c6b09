"""A job whose functions are swapped in ends as it would from its files, or is run from them."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from taskmill.environments import loaded
from taskmill.environments.baseline import Baseline
from taskmill.environments.cases import make_case, observe, sieve_edits
from taskmill.environments.flaws import Edited
from taskmill.environments.functions import Edit, module_of
from taskmill.environments.screening import Screen
from taskmill.environments.trees import File

ODD, LATE, TESTS = "src/tally/odd.py", "src/tally/late.py", "tests/test_odd.py"
LIBRARY = b"""\
from __future__ import annotations
import functools, inspect

def listed(function):
    if inspect.isgeneratorfunction(function):
        return lambda: list(function())
    return function

def renumbered(function):
    code = function.__code__
    function.__code__ = code.replace(co_consts=tuple(c and c + 1 for c in code.co_consts))
    return function

def plain(step=10):
    def inner(x: Undefined):
        return x + 1
    return inner(step)

def early():
    return 20

TABLE = [early()]

@listed
def counted():
    yield 30

@renumbered
def rewritten():
    return 40

class Base:
    def size(self):
        return 50

class Box(Base):
    __kept = 1

    @property
    @functools.cache
    def twice(self):
        return super().size() * 2 + self.__kept

BOX = Box()
"""
CHECKS = {
    "plain": "plain() == 11",
    "early": "TABLE == [20]",
    "counted": "counted() == [30]",
    "rewritten": "rewritten() == 41",
    "twice": "BOX.twice == 101",
    "source": "inspect.getsource(early).startswith('def early')",
    "late": "__import__('tally.late').late.late() == 60",
}


@contextmanager
def opened(bench, baseline, top=b""):
    tests = "".join(f"def test_{name}():\n    assert {check}\n" for name, check in CHECKS.items())
    files = {ODD: LIBRARY + top, LATE: b"def late():\n    return 60\n"}
    files[TESTS] = f"from tally.odd import *\n{tests}".encode()
    bench = replace(bench)
    vars(bench)["tree"] = {**bench.tree, **{path: File(data) for path, data in files.items()}}
    tests = [replace(baseline.tests[0], test_id=f"{TESTS}::test_{n}", doctest=None) for n in CHECKS]
    cases = [
        make_case("", name, f"from tally.odd import *\n\n{check}", {"value": True}, recorded=True)
        for name, check in CHECKS.items()
    ]
    with (
        pytest.MonkeyPatch.context() as patch,
        Screen.open(bench, Baseline(tuple(tests), (), tuple(cases))) as screen,
    ):
        patch.setattr(loaded, "_PLAIN_JOBS_FIRST", 0)
        yield screen


@pytest.fixture(scope="module")
def screen(bench, baseline):
    with opened(bench, baseline) as screen:
        yield screen


def failing(screen, old, new, path=ODD):
    """The names of the checks that fail, and whether the functions were swapped in."""
    module = module_of(path, screen.worker.tree[path].data)
    at = module.data.index(old)
    files = Edited([(module, Edit(at, at + len(old), new))])
    workers = (screen.for_tests, screen.for_cases)
    before = [worker.swapped for worker in workers]
    tests = screen.run(list(screen.baseline.tests), files)[1]
    cases = [case.test_id for case in screen.observe(screen.baseline.cases, files)[1]]
    assert cases == [test.test_id.rpartition("test_")[2] for test in tests]
    (is_swapped,) = {w.swapped > n and not w.refusal for w, n in zip(workers, before, strict=True)}
    return cases, is_swapped


@pytest.mark.parametrize(
    ("edit", "wanted", "is_swapped"),
    [
        ((b"x + 1", b"x + 2"), ["plain"], True),
        ((b"x + 1", b"1 + x"), [], True),
        ((b"    return inner", b"\n\n\n    return inner"), [], True),
        ((b"* 2 +", b"* 3 +"), ["twice"], True),
        ((b"* 2 +", b"* (1 + 1) +"), [], True),
        ((b"yield 30", b"yield 31"), ["counted"], True),
        ((b"60", b"61", LATE), ["late"], True),
        ((b"step=10", b"step=11"), ["plain"], False),
        ((b"return 20", b"return 21"), ["early"], False),
        ((b"yield 30", b"return (30,)"), ["counted"], False),
        ((b"return 40", b"return 41"), ["rewritten"], False),
        ((b"super().size()", b"50"), [], True),
        ((b"__kept = 1", b"__kept = 2"), ["twice"], False),
    ],
)
def test_an_edit_fails_what_it_would_from_its_file(screen, edit, wanted, is_swapped):
    assert failing(screen, *edit) == (wanted, is_swapped)


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        (b"import threading; threading.Timer(60, int).start()", "a thread"),
        (b"KEPT = open(__file__)", "an open file"),
        (b"import tempfile; FOLDER = tempfile.mkdtemp()", "a file"),
    ],
)
def test_an_import_whose_effects_a_fork_would_lose_or_share_is_repeated_for_each_job(
    bench, baseline, top, cause
):
    with opened(bench, baseline, top) as screen:
        assert failing(screen, b"x + 1", b"x + 2") == (["plain"], False)
        assert cause in screen.for_tests.refusal and cause in screen.for_cases.refusal


def test_a_check_that_fails_only_in_a_fork_is_not_laid_to_the_edit(bench, baseline):
    top = b"import os; FIRST = os.getpid(); counted = lambda: [30 + os.getpid() - FIRST]"
    with opened(bench, baseline, top) as screen:
        assert [failing(screen, b"x + 1", b"x + 2")[0] for _ in range(4)] == [["plain"]] * 4
        assert screen.for_tests.refusal == screen.for_cases.refusal is not None


def test_the_sieve_passes_an_edit_that_drops_super_whatever_the_one_before_has_cached(screen):
    function = next(f for f in module_of(ODD, LIBRARY).functions if f.name == "Box.twice")
    edits = [
        {"path": ODD, "line": function.line, "source": function.source_after(edit)}
        for edit in (function.module.replace(function.body[0], f"return {n}") for n in (100, 101))
    ]
    (case,) = (case for case in screen.baseline.cases if case.test_id == "twice")
    for worker in (screen.worker, screen.for_cases):
        assert sieve_edits(worker, case, edits) == [False, True]


def test_only_time_on_the_processor_counts_as_busy(screen):
    spin = "import time\nwhile time.process_time() < 0.6: pass\n2"
    codes = ["import time; time.sleep(0.3); 1", spin, "3"]
    for worker in (screen.worker, screen.for_cases):
        found = observe(worker, codes, limit=30, busy=0.1)
        assert [seen.ended for seen in found] == [None, "timeout", "skipped"]


def test_a_run_under_another_seed_draws_again_what_is_drawn_on_import(bench, baseline):
    top = b"import random; TABLE = [20 + (random.random() != random.Random(0).random())]"
    with opened(bench, baseline, top) as screen:
        tests = list(screen.baseline.tests)
        assert [len(screen.run(tests, {}, seed)[1]) for seed in (0, 1)] == [0, 1]
        assert screen.for_tests.swapped == 1


def test_effort_is_the_same_where_the_tree_cannot_be_loaded(bench, baseline):
    efforts = []
    for top in (b"", b"KEPT = open(__file__)"):
        with opened(bench, baseline, top) as screen:
            failing(screen, b"x + 1", b"x + 2")
            efforts.append(screen.worker.effort)
    assert efforts[0] == pytest.approx(efforts[1])
