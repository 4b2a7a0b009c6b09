import socket
import tempfile
import time
import uuid
from dataclasses import replace

import pytest
from helpers import NUMBERS, running_with

from taskmill.environments.cases import observe
from taskmill.environments.workers import Worker


@pytest.fixture
def worker(bench, sandbox):
    with Worker(replace(bench, sandbox=sandbox, memory_mb=256), bench.tree) as worker:
        yield worker


def one(worker, code, **options):
    return observe(worker, [code], limit=10, **options)[0]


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
    one(worker, f"open({NUMBERS!r}, 'w').close()")
    assert one(worker, second).value == ("low", False, False)


def test_a_hang_or_a_crash_costs_one_case(worker):
    codes = ["while True: pass", "1", "import os\nos._exit(0)", "2"]
    found = observe(worker, codes, endings_allowed=2)
    assert [seen.describe() for seen in found] == [
        "does not finish",
        "gives 1",
        "crashes the interpreter",
        "gives 2",
    ]


def test_memory_is_limited(worker):
    assert "builtins.MemoryError" in one(worker, "len(bytearray(1 << 29))").raised


def test_no_process_or_folder_outlives_a_worker(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mark = uuid.uuid4().hex
    command = ["python", "-c", "import time; time.sleep(30)", mark]
    assert one(worker, f"import subprocess\nsubprocess.Popen({command}).pid").has_value
    assert list(tmp_path.iterdir())
    worker.close()
    deadline = time.monotonic() + 10
    while running_with(mark) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running_with(mark)
    assert not list(tmp_path.iterdir())


def test_only_an_isolated_sandbox_hides_the_workspace_and_the_network(worker):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connected = f"socket.socket().connect_ex({server.getsockname()}) == 0"
        code = f"import os, socket\n{connected}, os.path.exists({str(worker.bench.folder)!r})"
        assert one(worker, code).value == (not worker.bench.sandbox.isolated,) * 2


def test_a_changed_file_has_no_bytecode_that_would_hold_its_answer(bench, tmp_path):
    tree = {**bench.tree, NUMBERS: bench.tree[NUMBERS]._replace(data=b"")}
    bench.lay_out(tree, tmp_path)
    compiled = {path.name.split(".")[0] for path in (tmp_path / "repo/src").rglob("*.pyc")}
    assert compiled == {"__init__", "prices", "stock"}
