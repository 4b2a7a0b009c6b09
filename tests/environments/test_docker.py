import json
import socket
import threading
import time
import uuid
from dataclasses import replace
from http.client import HTTPResponse

import pytest
from docker import APIClient
from helpers import (
    BASE_IMAGE,
    containers,
    context_of,
    copy_of,
    eventually,
    problem_of,
    rows,
    running_with,
    taskmill,
    write_settings,
)

from taskmill.environments.interpreters import PYTHON_VERSION
from taskmill.environments.sandboxes.containers import container
from taskmill.environments.sandboxes.docker import DockerSandbox
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.images import base_name
from taskmill.environments.workers import Worker
from taskmill.verifiers.grading import grade
from taskmill.warehouse.errors import Fault


def images():
    with engine() as api:
        return {tag for image in api.images() for tag in image["RepoTags"] or ()}


@pytest.fixture
def derive(docker):
    """Makes a base image that no other test shares, by running a command in the usual one."""
    made = []

    def make(command):
        made.append(f"test-base:{uuid.uuid4().hex}")
        with engine() as api:
            offline = api.create_host_config(network_mode="none")
            base = base_name(BASE_IMAGE, PYTHON_VERSION)
            container = api.create_container(base, ["sh", "-c", command], host_config=offline)
            api.start(container)
            api.wait(container)
            api.commit(container, *made[-1].split(":"))
            api.remove_container(container)
        return made[-1]

    before = images()
    yield make
    with engine() as api:
        for name in sorted(images() - before - {"<none>:<none>"}):
            api.remove_image(name)


def test_all_of_an_environments_tasks_share_one_image_which_can_be_pruned(grown, derive, tmp_path):
    base, stale = derive("true"), derive("touch /other")
    workspace = copy_of(grown, tmp_path / "workspace")
    ids = [task_id for (task_id,) in rows(workspace, "select task_id from tasks limit 3")]
    problems, made = context_of(workspace).problems(ids).values(), []
    for image in (base, stale):
        before = images()
        for problem in problems:
            bench = replace(problem.bench, sandbox=DockerSandbox(image))
            result = grade(replace(problem, bench=bench), problem.task.reference_patch)
            assert result.outcome == "pass", result.reason
        (name,) = images() - before
        made.append(name)

    write_settings(workspace.root, "docker", base)
    pruned = json.loads(taskmill("prune", "--json", "-w", workspace.root).stdout)
    assert (made[0] in pruned["kept"], made[1] in pruned["removed"]) == (True, True)
    assert images() & set(made) == {made[0]}
    assert f"Removed {made[0]}" in taskmill("prune", "--all", "-w", workspace.root).stdout
    assert images() & {*made, base, stale} == {base, stale}


def test_a_copy_of_the_library_in_the_base_image_is_taken_out(bench, derive):
    base = derive("mkdir -p /usr/lib/tool/tally && touch /usr/lib/tool/tally/__init__.py")
    with Worker(replace(bench, sandbox=DockerSandbox(base)), {}) as worker:
        assert worker.shell("find /usr/lib/tool") == (0, "/usr/lib/tool\n")


def test_a_base_image_without_python_is_named_and_leaves_nothing(bench, derive):
    sandbox, before = (
        DockerSandbox(derive("rm /usr/bin/python* /usr/local/bin/python*")),
        containers(),
    )
    assert f"has no python{PYTHON_VERSION}" in sandbox.trial()
    with (
        pytest.raises(Fault, match=r"not found.* Set sandbox\.docker_image"),
        Worker(replace(bench, sandbox=sandbox), {}) as worker,
    ):
        worker.shell("true")
    assert containers() <= before


def test_a_base_image_that_cannot_be_had_is_named(docker):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{unused.getsockname()[1]}/absent"
        assert (
            f"{image} is not on the engine and cannot be pulled" in DockerSandbox(image).problem()
        )


def test_the_proxy_in_the_users_docker_configuration_stays_outside(
    bench, docker, tmp_path, monkeypatch
):
    proxies = {"proxies": {"default": {"httpProxy": "http://me:secret@127.0.0.1:9"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with Worker(replace(bench, sandbox=docker), {}) as worker:
        assert "secret" not in worker.shell("env")[1]


def test_a_container_that_is_lost_once_does_not_fail_the_job(bench, docker):
    mark, before = uuid.uuid4().hex, containers()

    def kill():
        eventually(lambda: running_with(mark))
        with engine() as api:
            api.kill(*(containers() - before))

    killer = threading.Thread(target=kill)
    killer.start()
    with Worker(replace(bench, sandbox=docker), {}) as worker:
        assert worker.shell(f"sleep 2; echo {mark}") == (0, f"{mark}\n")
    killer.join()


def test_an_engine_that_has_gone_gives_an_error_and_not_a_fail(grown, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    problem = problem_of(grown, "true")
    result = grade(replace(problem, bench=replace(problem.bench, sandbox=DockerSandbox())), b"")
    assert (result.outcome, result.reason[:24]) == ("error", "No Docker engine answers")


@pytest.mark.parametrize(
    ("home", "step", "command"),
    [(HTTPResponse, "begin", "echo all"), (APIClient, "exec_inspect", "sleep 0.4; echo all")],
)
def test_no_output_is_lost_while_taskmill_is_held_up(bench, docker, home, step, command):
    usual = getattr(home, step)
    with (
        container(base_name(BASE_IMAGE, PYTHON_VERSION), "/", bench.limits, 60) as box,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(home, step, lambda *given: time.sleep(0.8) or usual(*given))
        assert box.run(command, 30) == (0, "all\r\n")
