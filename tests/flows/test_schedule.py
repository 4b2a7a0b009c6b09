"""One `taskmill schedule` with its own Prefect server. The tests follow it through its nights."""

import json
import os
import subprocess
import time
import uuid
from contextlib import contextmanager
from datetime import datetime
from types import SimpleNamespace

import httpx
import psutil
import pytest
from helpers import PROGRAM, rows, running_with, taskmill
from histories import commit, git, postage_repository
from listening import listening

from taskmill.api import Workspace
from taskmill.flows.summary import STAGES

pytestmark = pytest.mark.system

SETTINGS = """
sources = [{sources}]
[pool]
seed_tasks = 3
factor = 1
[overlays]
share = 0
[rollouts]
prompts = 1
group_size = 1
[harden]
look_ahead = false
inputs = 16
probes = 0
[refresh]
webhook = "{webhook}/secret-path"
"""
REFUND = '''

def refund(cents, days):
    """Half the price back for each late day, up to the whole."""
    owed = cents // 2 * days
    return min(owed, cents)
'''
REFUND_TESTS = """from postage.prices import refund


def test_refund():
    assert refund(100, 1) == 50
    assert refund(80, 0) == 0
    assert refund(90, 3) == 90
    assert refund(41, 2) == 40
"""


@pytest.fixture(scope="module")
def night(index, tmp_path_factory):
    folder, mark = tmp_path_factory.mktemp("schedule"), uuid.uuid4().hex
    repository, errors = postage_repository(folder / "postage"), folder / "stderr"
    command = [PROGRAM, "schedule", "--interval=15s", "--timezone=asia/tokyo", "--port=0", "--json"]
    variables = {**os.environ, "PREFECT_RUNNER_POLL_FREQUENCY": "2", "MARK": mark}
    with listening(folder) as host, errors.open("w") as file:

        def configure(*more):
            sources = ", ".join(f'"{name}"' for name in (f"file://{repository}", *more))
            (folder / "draft").write_text(SETTINGS.format(sources=sources, webhook=host.url))
            (folder / "draft").replace(folder / "taskmill.toml")

        configure()
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=file, text=True
        )
        try:
            lines = []
            while (line := process.stdout.readline()) not in ("}\n", ""):
                lines.append(line)
            assert line, errors.read_text()
            ready = json.loads("".join([*lines, line]))
            workspace = Workspace(folder / "workspace")
            with httpx.Client(base_url=ready["api_url"], trust_env=False, timeout=60) as api:
                yield SimpleNamespace(**locals())
        finally:
            process.terminate()
            process.communicate(timeout=120)


def run_where(night, condition):
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline and night.process.poll() is None:
        found = night.workspace.sql(f"from runs where {condition} order by started_at")
        if len(found):
            return found.row(0, named=True)
        time.sleep(0.5)
    pytest.fail(f"No run where {condition}: {night.errors.read_text()}")


def stored(night, kind, **filters):
    return night.api.post(f"{kind}/filter", json=filters).raise_for_status().json()


@contextmanager
def firing(night):
    """It is paused in between, since each firing is a process that would slow the run at work."""
    name = night.ready["deployments"][0]
    path = f"deployments/{night.api.get(f'deployments/name/{name}').json()['id']}"
    night.api.post(f"{path}/resume_deployment").raise_for_status()
    yield
    night.api.post(f"{path}/pause_deployment").raise_for_status()


def state_of(night, run):
    """Prefect hears of the end a moment after the store."""
    for _ in range(120):
        state = night.api.get(f"flow_runs/{run['run_id']}").json()["state"]
        if state["type"] != "RUNNING":
            break
        time.sleep(0.5)
    return state["name"]


def test_it_serves_the_refresh_and_each_stage_and_prints_where(night):
    found = {deployment["name"]: deployment for deployment in stored(night, "deployments")}
    name = night.ready["deployments"][0].removeprefix("taskmill-refresh/")
    assert found.keys() == {name, *(f"{name}-{stage}" for stage in STAGES)}
    (timetable,) = (s["schedule"] for each in found.values() for s in each["schedules"])
    assert (timetable["interval"], timetable["timezone"]) == (15, "Asia/Tokyo")
    assert night.ready["ui_url"].startswith("http://127.0.0.1:")
    page = httpx.get(night.ready["ui_url"], trust_env=False, follow_redirects=True)
    assert "<html" in page.text
    asked = {"Origin": "https://elsewhere.example", "Access-Control-Request-Method": "POST"}
    assert night.api.options("deployments/", headers=asked).status_code == 400


def test_a_commit_between_two_firings_becomes_tasks_and_nothing_else_is_redone(night):
    with firing(night):
        run_where(night, "true")
    first = run_where(night, "state not in ('running', 'skipped')")
    assert (first["state"], first["started_by"]) == ("succeeded", "schedule"), first["problems"]
    assert (first["new_tasks"], first["new_rollouts"], first["pool"]) == (3, 3, 3)
    kept = ("rollouts", "verdicts", "audits", "rounds", "rechecks", "overlays")
    before = {view: rows(night.workspace, f"select count(*) from {view}") for view in kept}
    old = {task_id for (task_id,) in rows(night.workspace, "select task_id from tasks")}
    files = {"postage/prices.py": REFUND, "tests/test_refund.py": REFUND_TESTS}
    commit(night.repository, "Add refund for late parcels", files)

    with firing(night):
        run_where(night, "state = 'running'")
    second = run_where(night, f"sources_built = 1 and run_id <> '{first['run_id']}'")
    assert (second["state"], second["started_by"]) == ("succeeded", "schedule"), second["problems"]
    tasks = rows(night.workspace, "select task_id, kind, commit, function from tasks")
    new = [task[1:] for task in tasks if task[0] not in old]
    head = git(night.repository, "rev-parse", "HEAD").strip()
    assert [found for kind, found, _ in new if kind == "history"] == [head]
    assert [function for kind, _, function in new if kind != "history"] == ["refund"] * 2
    assert (second["new_tasks"], second["pool"]) == (3, 6)
    assert {v: rows(night.workspace, f"select count(*) from {v}") for v in kept} == before
    latest = (night.workspace.root / "exports/latest").resolve().name
    assert first["export"] != second["export"] == latest
    # Each batch of work is a task run in Prefect, and only two stages had any.
    stages = stored(
        night, "flow_runs", flow_runs={"parent_flow_run_id": {"any_": [second["run_id"]]}}
    )
    assert sorted(stage["name"] for stage in stages) == sorted(STAGES)
    busy = {
        s["name"]
        for s in stages
        if stored(night, "task_runs", flow_runs={"id": {"any_": [s["id"]]}})
    }
    assert busy == {"build", "grow"}
    assert night.host.posts == []


def test_a_run_has_a_readable_name_a_log_and_artifacts_in_prefect(night):
    run = run_where(night, "state = 'succeeded'")
    assert state_of(night, run) == "Completed"
    known = night.api.get(f"flow_runs/{run['run_id']}").json()
    due = datetime.fromisoformat(known["expected_start_time"]).astimezone()
    assert known["name"] == run["name"] == f"refresh-{due:%Y-%m-%d-%H%M%S}"
    assert run["url"].startswith(night.ready["ui_url"])
    own = {"flow_run_id": {"any_": [run["run_id"]]}}
    tables = {a["key"]: json.loads(a["data"]) for a in stored(night, "artifacts", artifacts=own)}
    assert tables.keys() == {"taskmill-changes", "taskmill-totals", "taskmill-checks"}
    assert {"figure": "new tasks", "value": "3"} in tables["taskmill-changes"]
    assert any("grow: done" in line["message"] for line in stored(night, "logs", logs=own))
    assert f"{run['name']}: succeeded" in night.errors.read_text()


def test_refreshes_never_overlap_and_one_that_is_killed_is_told_of(night):
    night.host.answering.clear()
    night.configure(f"{night.host.url}/hanging.git")
    with firing(night):
        assert night.host.asked.wait(300)
        hanging = run_where(night, "state = 'running'")
        later = f"started_at > (select started_at from runs where run_id = '{hanging['run_id']}')"
        skipped = run_where(night, f"state = 'skipped' and {later}")
    assert state_of(night, skipped) == "Skipped"
    by_hand = taskmill("run", cwd=night.folder)
    assert (by_hand.returncode, "Another refresh" in by_hand.stderr) == (3, True)
    again = taskmill("schedule", "--interval=1h", "--port=0", cwd=night.folder)
    assert (again.returncode, "already running" in again.stderr) == (2, True)

    # With these settings no later run gets as far as to close the killed one's row.
    (night.folder / "taskmill.toml").write_text("sources = [")
    for child in psutil.Process(night.process.pid).children():
        if child.environ().get("PREFECT__FLOW_RUN_ID") == hanging["run_id"]:
            child.kill()
    night.host.answering.set()
    assert run_where(night, "state = 'interrupted'")["run_id"] == hanging["run_id"]
    assert state_of(night, hanging) == "Crashed"


def test_settings_that_were_broken_overnight_still_reach_the_webhook(night):
    (night.folder / "taskmill.toml").write_text("sources = [")
    with firing(night):
        failed = run_where(night, "state = 'failed'")
    assert "not valid TOML" in failed["problems"][0]
    assert state_of(night, failed) == "Failed"
    told = {post["run_id"]: post["state"] for post in night.host.posts}
    assert told[failed["run_id"]] == "failed"


def test_stopping_it_leaves_nothing_running_and_no_secret_behind(night):
    night.process.terminate()
    assert night.process.wait(120) == 0
    assert running_with(night.mark) == []
    assert "Traceback" not in night.errors.read_text()
    written = [
        night.errors,
        *night.workspace.root.glob("logs/*"),
        *night.workspace.root.glob("prefect/prefect.db*"),
    ]
    assert [path for path in written if b"secret-path" in path.read_bytes()] == []
