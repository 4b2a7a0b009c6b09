import shutil
from dataclasses import replace

import pytest
from helpers import TALLY, context_of, copy_of, rows

from taskmill.environments.testing import run_tests
from taskmill.environments.trees import File
from taskmill.environments.workers import Worker

SHAKY = """
import os, random, socket, time
from pathlib import Path
from tally import total

def test_online():
    socket.create_connection(("example.invalid", 80))

def test_online_with_a_fallback():
    try:
        socket.gethostbyname("example.invalid")
    except OSError:
        pass

def test_local_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1])).close()

def test_stopwatch():
    began = time.perf_counter()
    total([1])
    assert time.perf_counter() - began < 3

def test_only_reads_the_clock():
    assert time.time() <= time.time()

def test_seeded_luck():
    assert random.random() > 0.5

def test_rare_bad_luck():
    os.urandom(1)
    runs = Path.home() / "runs"  # a sandbox's repeats share a home
    with runs.open("a") as file:
        file.write("x")
    assert len(runs.read_text()) != 9

def test_chance_that_does_not_matter():
    assert len(os.urandom(4)) == 4
"""


@pytest.fixture(scope="module")
def shaky(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaky")
    source = shutil.copytree(TALLY, folder / "source")
    (source / "tests/test_shaky.py").write_text(SHAKY)
    (source / "src/tally/check_total.py").write_text(
        "from tally import total\n\ndef test_inside():\n    assert total([2]) == 2\n"
    )
    with (source / "pyproject.toml").open("a") as file:
        file.write('python_files = ["test_*.py", "check_*.py"]\n')
    workspace = copy_of(built, folder / "workspace")
    assert workspace.add(str(source)).failed == {}
    (source,) = (s for s in context_of(workspace).fetch("sources") if "pypi" not in s["source"])
    return workspace, context_of(workspace).bench(source["environment_id"])


def test_each_unsteady_test_is_stored_with_its_reason_and_the_others_are_kept(shaky):
    query = "select test_id[22:], excluded from baseline_tests where test_id like '%shaky%'"
    assert dict(rows(shaky[0], query)) == {
        "test_online": "needs the network",
        "test_online_with_a_fallback": "needs the network",
        "test_local_server": None,
        "test_stopwatch": "depends on the clock",
        "test_only_reads_the_clock": None,
        "test_seeded_luck": "flaky",
        "test_rare_bad_luck": "flaky",
        "test_chance_that_does_not_matter": None,
    }


def test_the_network_is_refused_at_baseline_in_every_back_end(bench, sandbox):
    tree = {**bench.tree, "tests/test_shaky.py": File(SHAKY.encode())}
    with Worker(replace(bench, sandbox=sandbox), tree) as worker:
        run = run_tests(worker, stall=0)
    assert len(run.using("network")) == 2
    assert "the tests have no network" in run.log


def test_a_test_file_inside_the_package_is_not_the_librarys_whatever_its_name(shaky):
    assert not shaky[1].is_library("src/tally/check_total.py")
    assert shaky[1].is_library("src/tally/numbers.py")
