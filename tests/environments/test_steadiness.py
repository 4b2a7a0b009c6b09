import shutil
from dataclasses import replace

import pytest
from helpers import TALLY, context_of, copy_of, rows

from taskmill.environments.testing import run_tests
from taskmill.environments.trees import File
from taskmill.environments.workers import Worker

SHAKY = """
import os, random, socket
from pathlib import Path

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

TIMED = """
import asyncio, os, queue, signal, subprocess, threading, time
from datetime import datetime, timedelta
from time import sleep
import pytest, time_machine
from tally import total

def test_stopwatch():
    began = time.perf_counter()
    total([1])
    assert time.perf_counter() - began < 3

def test_only_reads_the_clock():
    assert time.time() <= time.time()

def test_dies_after_a_stall():
    if -time.time() + time.time() > 3:
        os._exit(1)

def test_stopwatch_of_datetimes():
    began = datetime.now()
    assert datetime.now() - began < timedelta(seconds=3)

def test_stopwatch_of_calendars():
    assert -time.mktime(time.localtime()) + time.mktime(time.localtime()) < 3

def test_clocks_agree_in_order_and_type():
    class Moment(datetime):
        pass
    assert time.time() - 1 <= datetime.now(tz=None).timestamp() <= time.time() + 1
    assert type(Moment.now()) is Moment and time.gmtime(0).tm_year == 1970

def test_cancels_a_timer_in_time():
    timer = threading.Timer(3, print)
    timer.start()
    timer.cancel()
    timer.join()

def test_sleeps_while_a_thread_works():
    thread = threading.Thread(target=total, args=([1],))
    thread.start()
    sleep(0.001)
    thread.join()

def test_sleeps_while_a_process_works():
    with subprocess.Popen(["true"]):
        time.sleep(0.001)

def test_gives_a_thread_little_time():
    results = queue.Queue()
    thread = threading.Thread(target=results.put, args=(1,))
    thread.start()
    thread.join()
    assert results.get(True, 3) == 1

def test_gives_a_process_little_time():
    subprocess.run(["true"], timeout=3)

def test_gives_a_coroutine_little_time():
    asyncio.run(asyncio.wait_for(asyncio.sleep(0.001), 3))

def test_sets_an_alarm():
    signal.alarm(3)
    signal.alarm(0)

@pytest.mark.timeout(0.001)
def test_outlasts_the_projects_own_limit():
    time.sleep(0.005)

def test_sets_the_clock_itself():
    with time_machine.travel(0, tick=False):
        assert time.time() == 0

def test_sleeps_alone():
    time.sleep(0.001)

def test_gives_a_thread_and_a_process_much_time():
    thread = threading.Thread(target=total, args=([1],))
    thread.start()
    thread.join(timeout=60)
    subprocess.run(["sleep", "0.005"], timeout=600, check=True)

@pytest.fixture
def server():
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    yield
    stop.set()
    thread.join(timeout=1)

def test_waits_briefly_only_to_clean_up(server):
    assert total([1]) == 1
"""


@pytest.fixture(scope="module")
def shaky(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaky")
    source = shutil.copytree(TALLY, folder / "source")
    (source / "tests/test_shaky.py").write_text(SHAKY)
    (source / "tests/test_timed.py").write_text(TIMED)
    (source / "requirements-test.txt").write_text("time-machine\n")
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
        "test_seeded_luck": "flaky",
        "test_rare_bad_luck": "flaky",
        "test_chance_that_does_not_matter": None,
    }


def test_a_test_that_a_stalled_machine_could_fail_is_left_out_and_the_others_are_kept(shaky):
    query = "select test_id[22:], excluded from baseline_tests where test_id like '%test_timed%'"
    assert dict(rows(shaky[0], query)) == {
        "test_stopwatch": "depends on the clock",
        "test_only_reads_the_clock": None,
        "test_dies_after_a_stall": "depends on the clock",
        "test_stopwatch_of_datetimes": "depends on the clock",
        "test_stopwatch_of_calendars": "depends on the clock",
        "test_clocks_agree_in_order_and_type": None,
        "test_cancels_a_timer_in_time": "depends on the clock",
        "test_sleeps_while_a_thread_works": "depends on the clock",
        "test_sleeps_while_a_process_works": "depends on the clock",
        "test_gives_a_thread_little_time": "depends on the clock",
        "test_gives_a_process_little_time": "depends on the clock",
        "test_gives_a_coroutine_little_time": "depends on the clock",
        "test_sets_an_alarm": "depends on the clock",
        "test_outlasts_the_projects_own_limit": None,
        "test_sets_the_clock_itself": None,
        "test_sleeps_alone": None,
        "test_gives_a_thread_and_a_process_much_time": None,
        "test_waits_briefly_only_to_clean_up": None,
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
