"""What a deployment's run does when things go wrong. It runs here, against a real server."""

import logging
import os
import shutil
import subprocess
import threading
from unittest.mock import Mock

import httpx
import pytest
from helpers import PROGRAM, context_of, copy_of, rows, settings, taskmill, value
from histories import git, postage_repository
from listening import listening

from taskmill.api import Workspace
from taskmill.flows.server import local_server
from taskmill.warehouse.layout import Layout

pytestmark = pytest.mark.system

SETTINGS = """
sources = {sources}
[refresh]
retry_seconds = 0.01
webhook = "{webhook}"
{more}
"""
STRICT = """
[quality.expectations.short_references]
expectation = "ExpectColumnValuesToBeBetween"
query = "select task_id, reference_lines from tasks"
arguments = { column = "reference_lines", max_value = 0 }
"""


@pytest.fixture(scope="module")
def server(index, tmp_path_factory):
    with local_server(Layout(tmp_path_factory.mktemp("server"))) as server:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        server.wait_until_ready()
        with temporary_settings({PREFECT_API_URL: server.api_url}):
            yield server
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)


@pytest.fixture
def host(tmp_path):
    with listening(tmp_path) as server:
        yield server


@pytest.fixture
def workspace(grown, tmp_path):
    return copy_of(grown, tmp_path / "workspace")


@pytest.fixture
def refresh(server, workspace, host):
    def run(*stages, sources=(), more=""):
        from taskmill.flows.deployed import refresh

        text = SETTINGS.format(sources=list(sources), webhook=host.url, more=more)
        (workspace.root / "taskmill.toml").write_text(text)
        state = refresh(str(workspace.root), stages=list(stages), return_state=True)
        return state.name, workspace.sql("from runs order by started_at desc").row(0, named=True)

    return run


@pytest.fixture
def on_warning():
    class Handler(logging.Handler):
        def emit(self, record):
            for text in [text for text in actions if text in record.getMessage()]:
                actions.pop(text)()

    actions, handler = {}, Handler()
    logging.getLogger("taskmill").addHandler(handler)
    yield actions
    logging.getLogger("taskmill").removeHandler(handler)


def test_a_git_host_that_fails_once_is_tried_again_and_broken_sources_sink_nothing(
    refresh, workspace, host, tmp_path
):
    git(postage_repository(tmp_path / "postage"), "update-server-info")
    host.statuses.append(503)
    sources = [f"{host.url}/postage/.git", f"{host.url}/absent.git", "../unmounted"]
    state, run = refresh("build", "validate", sources=sources)
    assert (state, run["state"], run["gate_passed"]) == ("FellShort", "fell_short", True)
    assert (run["sources_built"], run["sources_failed"]) == (1, 2)
    assert [name in " ".join(run["problems"]) for name in ("absent.git", "unmounted")] == [True] * 2
    assert run["name"].startswith("build-validate-20")
    assert [post["problems"] for post in host.posts] == [run["problems"]]


def test_each_stage_has_its_own_retries_for_a_fault_that_passes(
    refresh, workspace, host, on_warning, monkeypatch
):
    from taskmill.flows.stages import WORK

    monkeypatch.setitem(WORK, "build", Mock(side_effect=OSError("The disk is busy.")))
    folder, away = workspace.root / "environments", workspace.root / "away"
    folder.rename(away)
    on_warning["grow: "] = lambda: away.rename(folder)
    state, run = refresh("build", "grow", more="retries = 1\n[pool]\nseed_tasks = 21\nfactor = 1")
    assert (state, run["retries"], run["new_tasks"], host.posts) == ("Completed", 2, 1, [])


def test_a_source_whose_fault_stays_leaves_the_growth_to_the_others(refresh, workspace, tmp_path):
    broken = value(workspace, "select environment_id from sources")
    workspace.add(str(postage_repository(tmp_path / "postage")))
    shutil.rmtree(workspace.root / "environments" / broken)
    more = '[pool]\nseed_tasks = 44\nfactor = 1\ntasks_per_source = 22\nkinds = ["implement"]'
    state, run = refresh("grow", more=more)
    assert (state, run["retries"]) == ("FellShort", 2)
    assert "pypi:tally==1.0: " in run["problems"][0]
    assert (
        run["new_tasks"]
        == value(workspace, "select count(*) from tasks where repo_id = 'postage'")
        > 0
    )


def test_a_stage_that_keeps_failing_ends_the_run_and_is_posted(refresh, workspace, host):
    (workspace.root / "exports").write_text("")
    host.statuses.append(502)
    state, run = refresh("export")
    assert (state, run["state"], run["retries"], run["export"]) == ("Failed", "failed", 2, None)
    assert "File exists" in run["problems"][0]
    assert [(post["name"], post["state"]) for post in host.posts] == [(run["name"], "failed")]


def test_a_broken_environment_keeps_neither_other_rollouts_nor_the_export_back(
    refresh, workspace, tmp_path
):
    broken = value(workspace, "select environment_id from sources")
    workspace.add(str(postage_repository(tmp_path / "postage")))
    Workspace(workspace.root, settings(pool={"mix": {"multi_site": 0}})).grow(
        to=21, kinds=["repair"]
    )
    shutil.rmtree(workspace.root / "environments" / broken)
    more = "[rollouts]\nprompts = 2\ngroup_size = 1"
    state, run = refresh("overlay", "rollout", "harden", "export", more=more)
    assert (state, run["new_rollouts"], run["gate_passed"]) == ("FellShort", 3, True), run
    assert any(text.startswith("`rollout` did not finish") for text in run["problems"])
    assert run["export"]


def test_bad_input_is_not_retried_and_a_dead_webhook_changes_nothing(refresh, host):
    host.statuses += [404, 404]
    state, run = refresh("grow", more='[pool]\nmodel = "absent"')
    assert (state, run["retries"], host.statuses) == ("Failed", 0, [404])


def test_a_failed_gate_leaves_the_last_good_export_as_latest(refresh, workspace, host):
    _, good = refresh("validate", "export")
    workspace.grow(to=21)
    state, bad = refresh("validate", "export", more=STRICT)
    assert (state, bad["state"], bad["gate_passed"]) == ("GateFailed", "failed", False)
    assert (bad["export"], good["state"]) == (None, "succeeded")
    assert (workspace.root / "exports/latest").resolve().name == good["export"]
    assert "The gate fails." in host.posts[0]["text"]


def test_it_waits_for_another_writer_but_not_for_ever(refresh, workspace, on_warning):
    other, holding, release = Workspace(workspace.root), threading.Event(), threading.Event()

    def write():
        with context_of(other).store.writing():
            holding.set()
            release.wait(120)

    threading.Thread(target=write).start()
    holding.wait()
    state, run = refresh("overlay", more="wait_minutes = 0")
    assert (state, "Another taskmill command is writing" in run["problems"][0]) == ("Failed", True)
    on_warning["Waiting"] = release.set
    assert refresh("overlay", more="[overlays]\nshare = 0")[0] == "Completed"


def test_a_workspace_that_has_gone_is_not_made_anew(server, tmp_path, host, monkeypatch):
    from taskmill.flows.deployed import refresh

    monkeypatch.setenv("TASKMILL_WEBHOOK", host.url)
    assert refresh(str(tmp_path / "gone"), return_state=True).name == "Failed"
    assert not (tmp_path / "gone").exists()
    assert "There is no workspace" in host.posts[0]["text"]


def test_a_work_pool_on_the_users_server_runs_a_stage(server, workspace, tmp_path):
    variables = {"PREFECT_API_URL": server.api_url, "DO_NOT_TRACK": "1"}
    options = ("--cron", "0 2 * * *", "--name", "lab", "--work-pool", "mill", "-w", workspace.root)
    with httpx.Client(base_url=server.api_url, trust_env=False) as api:
        api.post("work_pools/", json={"name": "mill", "type": "process"}).raise_for_status()
        done = taskmill("schedule", *options, **variables)
        assert (done.returncode, "02:00:00 UTC" in done.stdout) == (0, True), done.stderr
        stage = api.get("deployments/name/taskmill-refresh/lab-overlay").json()
        api.post(f"deployments/{stage['id']}/create_flow_run", json={}).raise_for_status()
    worker = [PROGRAM.with_name("prefect"), "worker", "start", "--pool", "mill", "--run-once"]
    done = subprocess.run(worker, cwd=tmp_path, env=os.environ | variables, capture_output=True)
    found = rows(workspace, "select started_by, stages, state, new_overlays from runs")
    assert found == [("prefect", ["overlay"], "succeeded", 2)], done.stdout + done.stderr
