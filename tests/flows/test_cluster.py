"""On a real cluster of two nodes, a and b. The tests take it over from each other, in order."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from clusters import ADDRESS, Cluster, outcomes
from helpers import (
    CHECKOUT,
    PROGRAM,
    SANDBOXES,
    WHEELS,
    context_of,
    copy_of,
    eventually,
    require,
    rows,
    value,
)
from histories import postage_repository
from model_server import ModelServer, call, turn_of

from taskmill.api import Workspace
from taskmill.api.settings_file import read_settings
from taskmill.flows.stages import WORK
from taskmill.flows.summary import Summary

pytestmark = pytest.mark.system

SUPPORT = CHECKOUT / "tests/support"
STAGES = ("grow", "overlay", "rollout", "harden")
KEY, HOOK = f"key-{uuid.uuid4().hex}", f"hook-{uuid.uuid4().hex}"
SETTINGS = f"""
[ray]
address = "{ADDRESS}"
[pool]
seed_tasks = 8
factor = 1
mix = {{ history = 8 }}
[overlays]
share = 0.15
unasked_rollouts = 2
[rollouts]
prompts = 4
group_size = 2
max_usd = 1
[search]
budget = {{ low = 1, medium = 2, high = 3 }}
[harden]
rounds = 1
samples = 0
inputs = 20
probes = 2
cases = 2
[refresh]
retries = 0
webhook = "http://127.0.0.1:9/{HOOK}"
webhook_on = []
"""


@pytest.fixture(scope="module")
def cluster(built, tmp_path_factory):
    require(find_spec("prefect_ray"), "The `ray` extra is not installed.")
    require(SANDBOXES["bwrap"].problem() is None, "Nodes are kept apart by bubblewrap.")
    with Cluster(WHEELS, [built.root.parent, tmp_path_factory.getbasetemp()]) as cluster:
        cluster.start("a", PYTHONPATH=str(SUPPORT))
        cluster.start("b")
        yield cluster


def solver(workspace, before_reply=lambda request: None):
    """A model that applies the reference, for every other task."""

    def answer(request):
        before_reply(request)
        tasks = rows(workspace, "select statement, reference_patch from tasks order by task_id")
        prompt = request["messages"][1]["content"]
        patch = next((patch for statement, patch in tasks[::2] if statement in prompt), "")
        steps = [call("shell", command=f"git apply <<'END'\n{patch}END"), call("finish")]
        return steps[min(turn_of(request), 1)]

    return ModelServer(answer)


def with_model(base, folder, model):
    (copy_of(base, folder).root / "taskmill.toml").write_text(SETTINGS)
    workspace = Workspace(folder, read_settings(folder / "taskmill.toml"))
    prices = {"prompt_price": 10, "output_price": 10}
    workspace.add_checkpoint("model", endpoint=model.url, model="m", key_env="KEY", **prices)
    return workspace


@pytest.fixture(scope="module")
def base(once, built):
    def make(root):
        source = postage_repository(root.with_name("cluster-postage"))
        assert copy_of(built, root).add(str(source)).failed == {}

    return once("cluster-base", make)


@pytest.fixture(scope="module")
def local(once, base):
    def make(root):
        with solver(Workspace(root)) as model, pytest.MonkeyPatch.context() as patch:
            patch.setenv("KEY", KEY)
            workspace = with_model(base, root, model)
            for stage in STAGES:
                WORK[stage](context_of(workspace), Summary())

    return once("cluster-local", make)


@pytest.fixture(scope="module")
def runs(base, local, cluster, tmp_path_factory):
    """On the cluster, a worker is killed in growth, the desks in an episode, and b in hardening."""
    folder, once = tmp_path_factory.mktemp("cluster"), threading.Lock()

    def kill_desks(request):
        if turn_of(request) == 1 and once.acquire(blocking=False):
            for host in (*cluster.processes("a", "DeskHost"), *cluster.processes("b", "DeskHost")):
                host.kill()

    model = solver(Workspace(folder / "remote"), kill_desks)
    model.socket.close()
    model.socket = cluster.listener()
    model.url = f"http://127.0.0.1:{model.socket.getsockname()[1]}/v1"
    remote, said = with_model(base, folder / "remote", model), folder / "said"
    command = [PROGRAM, "run", "--json", "-w", remote.root, *(f"--only={s}" for s in STAGES)]
    with (
        model,
        said.open("w") as errors,
        cluster.popen(
            *command, variables={"KEY": KEY}, stdout=subprocess.PIPE, stderr=errors
        ) as run,
    ):

        def when(condition):
            deadline = time.monotonic() + 600
            while not condition():
                assert run.poll() is None and time.monotonic() < deadline, said.read_text()
                time.sleep(0.2)

        try:
            when(lambda: cluster.is_testing("b"))
            cluster.kill_workers("b")
            when(lambda: "rollout: done" in said.read_text() and cluster.is_testing("b"))
            cluster.kill("b")
            output = run.communicate(timeout=600)[0]
        finally:
            run.kill()
    assert run.returncode == 0, said.read_text()
    return SimpleNamespace(
        local=local, remote=remote, model=model, said=said.read_text(), summary=json.loads(output)
    )


def test_a_run_that_loses_a_worker_desks_and_a_node_stores_what_a_local_one_does(runs):
    here, there = outcomes(runs.local), outcomes(runs.remote)
    assert here == there
    assert {outcome for _, _, outcome in there["verdicts"]} == {"pass", "fail"}
    assert all(there[name] for name in ("tasks", "rejections", "verifiers", "overlays"))
    assert runs.summary["cluster"]["lost"] >= 3
    assert runs.summary["retries"] == 0
    assert "Work was lost on the Ray node b" in runs.said
    assert not re.search("Traceback|prefect", runs.said)


def test_both_nodes_work_and_only_history_stays_on_the_driver(runs):
    use = runs.summary["cluster"]
    for node in (use["nodes"]["a"], use["nodes"]["b"]):
        assert sum(node["batches"].values()) > 1
        assert node["desks"] > 0
        assert 1 <= node["fetches"] <= value(runs.remote, "select count(*) from environments")
    # Which node takes which depends on timing.
    kinds = {kind for node in use["nodes"].values() for kind in node["batches"]}
    assert {"growth-batch", "lay-batch", "search-batch", "grade-batch", "turn"} <= kinds
    assert use["on_driver"].keys() == {"history-batch"}


def test_every_reply_is_paid_for_once_even_in_a_lost_episode(runs):
    assert value(runs.remote, "select count(*) from stored.calls") == runs.model.answered
    assert value(runs.remote, "select count(*) from stored.parked_rollouts") > 0
    assert {headers["authorization"] for headers in runs.model.headers} == {f"Bearer {KEY}"}


def test_no_key_reaches_the_files_of_ray_or_prefect(runs, cluster):
    places = [cluster.root, runs.remote.root / "logs", runs.remote.root / "prefect"]
    search = ["grep", "-rlF", "--devices=skip", "-e", KEY, "-e", HOOK, *places]
    assert subprocess.run(search, capture_output=True).returncode == 1


@pytest.fixture(scope="module")
def driver(runs, cluster):
    """Connected to a, and to b, which is back with a new cache and no package index."""
    cluster.start("b", TASKMILL_NODE_CACHE="~/other", UV_FIND_LINKS="", UV_NO_CACHE="1")
    command = [sys.executable, SUPPORT / "driving.py", runs.remote.root]
    with cluster.popen(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(*request, meanwhile=lambda: None):
            print(json.dumps(request), file=process.stdin, flush=True)
            meanwhile()
            return json.loads(process.stdout.readline())

        assert "error" not in ask("join")
        yield SimpleNamespace(ask=ask, process=process)
        process.kill()


@pytest.fixture(scope="module")
def looked(driver, runs, cluster):
    return driver.ask("look", str(runs.remote.root), *(str(cluster.root / n) for n in "ab"))


def test_a_node_sees_only_its_own_files_and_keeps_them_across_runs(looked, cluster):
    for found in looked["result"]:
        assert found["sees"] == [str(cluster.root / "a")]
        assert found["folder"] in map(str, cluster.environments("a"))
    use = looked["use"]["nodes"]["a"]
    assert (use["fetches"], use["warm_batches"]) == (0, 3)


def test_a_node_that_cannot_rebuild_a_runtime_is_passed_over_and_warnings_are_told(looked):
    assert looked["use"]["nodes"]["b"]["batches"] == {}
    (passed_over,) = [text for text in looked["warnings"] if text != "A batch's warning."]
    assert "The Ray node b cannot run tally" in passed_over
    assert "Installing its dependencies failed" in passed_over
    assert len(looked["warnings"]) == 4


def test_a_node_grades_a_task_of_an_older_revision(looked, driver, runs):
    task_id = value(runs.remote, "select min(task_id) from tasks where kind = 'history'")
    graded = driver.ask("grade", task_id)
    assert graded["result"] == [["fail", "pass"]]
    assert graded["use"]["nodes"]["a"]["batches"]["before-and-after"] == 1


def test_a_cache_that_is_deleted_during_a_run_is_filled_again(looked, driver, cluster):
    before = driver.ask("look")["use"]["nodes"]["a"]["fetches"]
    shutil.rmtree(Path(looked["result"][0]["folder"]).parents[1])
    again = driver.ask("look")
    assert (len(again["result"]), again["use"]["nodes"]["a"]["fetches"]) == (3, before + 1)


@pytest.mark.parametrize("work", [("batch", "linger"), ("desk",)])
def test_ctrl_c_ends_the_sandboxes_on_the_nodes(looked, driver, cluster, work):
    def interrupt():
        assert eventually(lambda: cluster.processes("a", "sleep 600"), 120)
        driver.process.send_signal(signal.SIGINT)

    assert driver.ask(*work, meanwhile=interrupt)["error"].startswith("KeyboardInterrupt")
    assert cluster.sandboxes("a") + cluster.processes("a", "sleep 600") == []


def test_a_batchs_error_is_raised_and_one_that_is_always_lost_is_a_fault(looked, driver):
    assert driver.ask("batch", "refuse")["error"] == "BadInput: A batch's refusal."
    assert driver.ask("batch", "die")["error"].startswith("Fault: A die was lost")


def test_unfit_nodes_are_named_and_a_purge_reaches_the_others(driver, runs, cluster):
    (runs.remote.root / "cache").unlink()  # which other tests share
    before = cluster.environments("a")
    purged = runs.remote.purge("cluster-postage", yes=True)
    assert ("Ray cluster", ADDRESS) in [(copy.kind, copy.place) for copy in purged.copies]
    cluster.kill("b")
    cluster.start("c", hiding=[CHECKOUT / "datasets/templates"])
    cluster.start("d", PATH=str(cluster.root / "d"))
    other_code, no_sandbox = driver.ask("join")["error"].splitlines()
    assert "The Ray node c has another taskmill" in other_code
    assert "The Ray node d cannot use the bwrap sandbox" in no_sandbox
    assert "Install the bubblewrap package" in no_sandbox
    kept = rows(runs.remote, "select environment_id from environments")
    assert [(path.name,) for path in cluster.environments("a")] == kept
    assert len(before) > len(kept)
