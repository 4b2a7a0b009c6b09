"""The conformance suite. `worker` is each back end in turn, and `confined` each isolated one."""

import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import (
    NUMBERS,
    PROGRAM,
    containers,
    copy_of,
    eventually,
    patch_with,
    problem_of,
    running_with,
    write_settings,
)

from taskmill.environments.cases import observe
from taskmill.environments.sandboxes import Limits
from taskmill.environments.trees import File
from taskmill.environments.workers import Worker

SMALL = Limits(memory_mb=256, processes=16, disk_mb=8, output_mb=2)


@pytest.fixture
def worker(bench, sandbox):
    with Worker(replace(bench, sandbox=sandbox, limits=SMALL), bench.tree) as worker:
        yield worker


@pytest.fixture
def confined(bench, isolated):
    with Worker(replace(bench, sandbox=isolated, limits=SMALL), bench.tree) as worker:
        yield worker


def one(worker, code, **options):
    return observe(worker, [textwrap.dedent(code)], limit=20, **options)[0]


def sleeper(mark):
    """Code that starts a process in a session of its own, as a daemon does."""
    command = ["python", "-c", "import time; time.sleep(120)", mark]
    return f"import subprocess\nsubprocess.Popen({command}, start_new_session=True).pid"


def test_a_command_gives_its_status_and_output(worker):
    assert worker.shell("echo out; echo é >&2; exit 7") == (7, "out\né\n")


def test_files_arrive_with_their_bytes_modes_and_names(worker):
    odd = os.fsdecode(b"d/\xff \xc3\xa9")
    tree = {odd: File(b"\0\r\n\xff"), "run": File(b"echo ran", "executable")}
    worker.switch_to({**tree, "link": File(os.fsencode(odd), "link")})
    assert worker.shell("./run; od -An -tx1 link; ls") == (0, "ran\n 00 0d 0a ff\nd\nlink\nrun\n")


def test_the_hosts_variables_stay_outside_and_the_hash_seed_is_pinned(worker, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    code = "import os, sys\n'SECRET' in os.environ, sys.flags.hash_randomization"
    assert one(worker, code).value == (False, 0)


def test_a_job_leaves_nothing_for_the_next(worker):
    files = {NUMBERS: worker.tree[NUMBERS].data.replace(b'"low"', b'"wol"')}
    first = "import tally\ntally.mark = open('left', 'w').write('x')\ntally.grade(1)"
    assert one(worker, first, files=files).value == "wol"
    second = "import os, tally\ntally.grade(1), hasattr(tally, 'mark'), os.path.exists('left')"
    assert one(worker, second).value == ("low", False, False)
    for damage in (f": > {NUMBERS}", "chmod 0 src", "rm -r ../repo"):
        assert worker.shell(damage)[0] == 0
        assert one(worker, second).value == ("low", False, False)


def test_a_new_tree_comes_with_an_empty_home_and_temporary_folder(worker):
    places = "$HOME $TMPDIR" + " /tmp /dev/shm" * worker.bench.sandbox.isolated
    assert worker.shell(f"for p in {places}; do touch $p/left; done") == (0, "")
    worker.switch_to({})
    assert worker.shell(f"find . {places} -name left -o -name '*.py'") == (0, "")


def test_a_hang_or_a_crash_costs_one_case(worker):
    codes = ["while True: pass", "1", "import os\nos._exit(0)", "2"]
    found = observe(worker, codes, endings_allowed=2)
    assert [seen.describe() for seen in found] == [
        "does not finish in time",
        "gives 1",
        "ends the interpreter",
        "gives 2",
    ]


def test_the_memory_of_one_process_is_limited(worker):
    assert "builtins.MemoryError" in one(worker, "len(bytearray(1 << 29))").raised


def test_so_is_the_memory_of_all_together(worker):
    hog = "python -c 'import time; held = b\"x\" * (100 << 20); time.sleep({})' &"
    assert worker.shell(f"{hog.format(0.3)} wait") == (0, "")
    assert worker.shell(f"{hog.format(60) * 3} wait")[0] == "memory"


def test_processes_are_limited(worker):
    assert worker.shell("for n in $(seq 8); do sleep 0.3 & done; wait") == (0, "")
    assert worker.shell("for n in $(seq 20); do sleep 60 & done; wait")[0] == "processes"


def test_processes_that_have_ended_do_not_count(worker):
    assert worker.shell("for n in $(seq 30); do (true &); sleep 0.03; done") == (0, "")


def test_output_is_limited(worker):
    assert worker.shell("yes")[0] == "output"
    assert worker.shell("echo still works") == (0, "still works\n")


def test_a_job_cannot_leave_a_process_behind(worker):
    mark = uuid.uuid4().hex
    assert one(worker, sleeper(mark)).has_value
    assert not running_with(mark)


def test_no_folder_outlives_a_worker(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert worker.shell("touch $TMPDIR/a $HOME/b c") == (0, "")
    worker.close()
    assert not list(tmp_path.iterdir())


def test_a_job_that_ends_its_supervisor_does_not_end_the_worker(worker):
    seen = one(worker, "import os\nos.kill(os.getppid(), 9)")
    assert seen.has_value == worker.bench.sandbox.isolated  # there, the signal does nothing
    assert one(worker, "1").value == 1


def test_a_sandbox_has_a_loopback(worker):
    code = """
        import socket
        server = socket.create_server(("localhost", 0))
        socket.socket().connect_ex(server.getsockname())
    """
    assert one(worker, code).value == 0


def test_only_an_isolated_sandbox_hides_the_workspace_and_the_hosts_network(worker):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connected = f"socket.socket().connect_ex({server.getsockname()}) == 0"
        code = f"import os, socket\n{connected}, os.path.exists({str(worker.bench.folder)!r})"
        assert one(worker, code).value == (not worker.bench.sandbox.isolated,) * 2


def test_there_is_no_route_out(confined):
    assert (
        confined.shell("tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route")[1] == ""
    )


def test_the_users_home_is_out_of_sight(confined):
    with tempfile.NamedTemporaryFile(dir=Path.home()) as secret:
        assert confined.shell(f"test -e {secret.name}")[0] == 1


def test_no_process_of_the_host_is_in_sight(confined):
    assert one(confined, "import os\nsum(map(str.isdigit, os.listdir('/proc')))").value == 2


def test_only_the_scratch_space_can_be_written(confined):
    folders = "/ /usr /etc /dev /opt/runtime /opt/runtime/bin /opt/taskmill /tmp /dev/shm"
    writable = confined.shell(f"for p in {folders}; do touch $p/x 2>/dev/null && echo $p; done")
    assert writable == (0, "/tmp\n/dev/shm\n")


def test_code_has_no_privileges(confined):
    status = confined.shell("id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status")[1]
    assert status.split() == ["65534", "CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert confined.shell("unshare --user true")[0] == 1


def test_the_supervisor_is_closed_to_its_jobs(confined):
    for part in ("mem", "environ", "fd/3", "fd/4"):
        assert "builtins.PermissionError" in one(confined, f"open('/proc/1/{part}')").raised


@pytest.mark.parametrize("place", [".", "$TMPDIR", "/dev/shm"])
def test_disk_is_limited_however_it_is_spread(confined, place):
    write = f"for n in $(seq {{}}); do head -c 1000000 /dev/zero > {place}/$n; done"
    assert confined.shell(write.format(4)) == (0, "")
    assert confined.shell(write.format(40))[0] == "disk"
    assert confined.shell(write.format(4)) == (0, "")


def test_so_is_the_number_of_files(confined):
    assert confined.shell("seq 100000 | xargs touch")[0] == "disk"


def test_the_kernel_stops_a_burst_that_is_too_quick_to_watch(confined):
    code = """
        import threading
        done, started = threading.Event(), 0
        threading.stack_size(1 << 16)
        try:
            for started in range(200):
                threading.Thread(target=done.wait).start()
        except RuntimeError:
            pass
        done.set()
        [thread.join() for thread in threading.enumerate()[1:]] and started
    """
    seen = one(confined, code)
    assert seen.seen == {"ended": "processes"} or seen.value <= SMALL.processes + 8
    assert confined.shell("stat -f -c '%b * %S / 1000000' /tmp | xargs expr")[1] == "11\n"


def test_no_installed_python_package_is_in_sight(confined):
    search = (
        "find / \\( -path /proc -o -path /opt/runtime \\) -prune -o -path '*-packages/*' -print"
    )
    assert confined.shell(f"{search} 2>/dev/null | head -3")[1] == ""


def test_an_episode_has_neither_the_hidden_tests_nor_the_answer(grown, isolated):
    problem = problem_of(grown, "kind = 'implement' and function = 'clamp'")
    search = "grep -rlE 'test_clamp|value > high' /tmp /opt /dev/shm"
    for tree, is_there in ((problem.start, False), (problem.bench.tree, True)):
        with Worker(replace(problem.bench, sandbox=isolated), tree) as episode:
            assert bool(episode.shell(search)[1]) == is_there


def test_a_changed_file_has_no_bytecode_that_would_hold_its_answer(bench):
    files = bench.scratch_files({**bench.tree, NUMBERS: File(b"")})
    compiled = {Path(p).name.split(".")[0] for p in files if p.endswith("pyc") and "/src/" in p}
    assert compiled == {"__init__", "prices", "stock"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_taskmill_is_interrupted_or_killed(grown, sandbox, ending, tmp_path):
    workspace, mark = copy_of(grown, tmp_path / "workspace"), uuid.uuid4().hex
    settings = write_settings(workspace.root, sandbox.name)
    settings.write_text(settings.read_text() + "allow_unisolated_code = true\n")
    problem, scratch = problem_of(workspace, "true"), tmp_path / "scratch"
    stall = f"{sleeper(mark)}\nimport time\ntime.sleep(120)\n".encode()
    (tmp_path / "patch").write_bytes(patch_with(problem, problem.start, {NUMBERS: stall}))
    scratch.mkdir()
    before = containers() if sandbox.name == "docker" else None
    with subprocess.Popen(
        [PROGRAM, "grade", problem.task.task_id, "--patch", "patch", "-w", workspace.root],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
    ) as process:
        assert eventually(lambda: running_with(mark), 60)
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]

    def is_clean():
        is_removed = before is None or containers() <= before
        return is_removed and not running_with(mark) and not list(scratch.iterdir())

    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    assert is_clean() if ending == signal.SIGINT else eventually(is_clean)
