import json
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid

import httpx
import pytest
from helpers import PROGRAM, containers, copy_of, rows, running_with, taskmill, write_settings

from taskmill.api import Workspace
from taskmill.flows.server import local_server
from taskmill.flows.summary import STAGES
from taskmill.warehouse.layout import Layout

pytestmark = pytest.mark.system

SETTINGS = """
sources = ["pypi:tally==1.0", "pypi:absent==1.0"]
[pool]
seed_tasks = 5
[rollouts]
prompts = 5
group_size = 2
[refresh]
retry_seconds = 0
[harden]
inputs = 40
probes = 3
cases = 3
"""
COUNTS = "select " + ", ".join(
    f"(select count(*) from {view})"
    for view in ("tasks", "overlays", "rollouts", "verdicts", "rejections", "verifiers", "checks")
)


@pytest.fixture(scope="module")
def first(once):
    def make(folder):
        folder.mkdir()
        (folder / "taskmill.toml").write_text(SETTINGS)
        (folder / "done.json").write_text(json.dumps(vars(taskmill("run", cwd=folder))))

    folder = once("refresh", make).root
    return folder, subprocess.CompletedProcess(**json.loads((folder / "done.json").read_text()))


def test_one_command_runs_the_whole_loop_past_a_broken_source(first):
    folder, done = first
    assert done.returncode == 0, done.stderr
    assert "0 tasks before, 5 seeded, 15 now" in done.stdout
    assert "Skipped pypi:absent==1.0. Downloading" in done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    assert "Tasks with no rollouts, left for `taskmill harden`" in done.stdout
    probed = "select count(*) from look_aheads where task_id not in (select task_id from rollouts)"
    assert rows(Workspace(folder / "workspace"), probed) == [(0,)]
    assert len(done.stderr.splitlines()) < 40
    assert (folder / "workspace/report.html").is_file()
    assert (folder / "workspace/exports/latest/rollouts.parquet").is_file()
    suggested = done.stdout.splitlines()[-1].removeprefix("Try: ")
    assert b"medium" in subprocess.check_output(suggested, shell=True, cwd=folder)


def test_a_second_run_adds_nothing_and_both_are_recorded_by_prefect(first):
    folder, _ = first
    workspace = Workspace(folder / "workspace")
    before = rows(workspace, COUNTS)
    # The first run's own server, started again, is now the user's.
    with local_server(Layout(workspace.root)) as server:
        server.wait_until_ready()

        def stored(kind):
            return httpx.post(f"{server.api_url}/{kind}/filter", json={}, trust_env=False).json()

        batches = stored("task_runs")
        done = taskmill("run", "--json", cwd=folder, PREFECT_API_URL=server.api_url)
        runs = stored("flow_runs")
    assert json.loads(done.stdout)["growth"]["before"] == 15
    assert rows(workspace, COUNTS) == before
    assert len(list((workspace.root / "exports").iterdir())) == 2  # one export, and `latest`
    subflows = [run["name"] for run in runs if run["parent_task_run_id"]]
    assert (sorted(subflows), len(runs)) == (sorted(STAGES * 2), 2 * len(STAGES) + 2)
    assert {run["state_type"] for run in runs + batches} == {"COMPLETED"}
    assert any(run["name"].startswith("grade-batch") for run in batches)


def test_the_whole_loop_gives_the_same_tasks_and_verdicts_in_docker(first, docker, tmp_path):
    settings, before = write_settings(tmp_path, "docker"), containers()
    settings.write_text(SETTINGS + settings.read_text())
    done = taskmill("run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert containers() <= before
    for query in ("select task_id from tasks", "select rollout_id, outcome from verdicts"):
        here, there = (rows(Workspace(f / "workspace"), query) for f in (tmp_path, first[0]))
        assert sorted(here) == sorted(there) != []


def test_ctrl_c_ends_the_run_quietly_and_leaves_nothing_behind(built, first, tmp_path):
    workspace, mark = copy_of(built, tmp_path / "workspace"), uuid.uuid4().hex
    # Making Prefect's database takes longer than all the rest.
    shutil.copytree(first[0] / "workspace/prefect", workspace.root / "prefect")
    write_settings(workspace.root, "process")  # the only back end with a folder to watch for
    scratch = tmp_path / mark
    scratch.mkdir()
    with subprocess.Popen(
        [PROGRAM, "run", "--only", "grow", "-w", workspace.root],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while process.poll() is None and not list(scratch.glob("taskmill-*/repo")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    assert running_with(mark) == []
    assert list(scratch.glob("taskmill-*")) == []
    assert workspace.grow(to=2).reached


def test_a_configured_server_that_is_down_is_named(built, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/api"
        root = copy_of(built, tmp_path / "workspace").root
        done = taskmill("run", "-w", root, PREFECT_API_URL=url, PREFECT_CLIENT_MAX_RETRIES="0")
    assert done.returncode == 3
    assert f"{url} does not answer" in done.stderr
