"""An engine of the test's own is stopped or killed in the middle of a grading."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from helpers import eventually, rows, running_with, saved, settings
from mishaps import OwnEngine, started

from taskmill.api import Workspace
from taskmill.environments.sandboxes.containers import tar_of
from taskmill.environments.trees import File, write_tree

pytestmark = pytest.mark.docker

MARK = uuid.uuid4().hex
TASK = {
    "task.toml": 'version = "1.0"\n[environment]\nallow_internet = false\n',
    "instruction.md": "Make the file `done`.",
    "environment/Dockerfile": f"FROM {OwnEngine.IMAGE}\nWORKDIR /app\n",
    "solution/solve.sh": "echo > done\n",
    "tests/test.sh": f"[ -f slow ] && sh -c 'until [ -f go ]; do sleep 0.1; done' {MARK}\n"
    "[ -f done ] && echo 1 > /logs/verifier/reward.txt\n",
}
PATCH = "".join(f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+1\n" for name in ("done", "slow"))


@pytest.fixture(scope="module")
def own_engine():
    if os.geteuid() or not shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("Only root can start an engine, with dockerd.")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", (own := OwnEngine(Path(folder))).address)
        own.start()
        try:
            own.load_image()
            yield own
        finally:
            if own.process.poll() is not None:  # it clears up as it starts
                own.start()
            own.end(signal.SIGTERM)
            subprocess.run(["umount", "--quiet", f"{folder}/data-root"])  # left by a killed engine


@pytest.fixture(scope="module")
def stored(own_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    write_tree({path: File(text.encode()) for path, text in TASK.items()}, folder / "making")
    workspace = Workspace(folder / "workspace", settings(sandbox={"backend": "process"}))
    result = workspace.import_tasks(folder / "making")
    assert result.admitted == 1, result.reasons
    record = {"task": "making", "submission": {"patch": PATCH}}
    assert workspace.import_rollouts(saved(folder / "one.jsonl", record), checkpoint="c").new == 1
    (workspace.root / "taskmill.toml").write_text("sandbox.allow_unisolated_code = true\n")
    return workspace


@pytest.fixture
def pool(stored, tmp_path):
    return Workspace(shutil.copytree(stored.root, tmp_path / "workspace", symlinks=True))


def grading(workspace):
    process = started("grade", "--checkpoint", "c", "-w", workspace.root)
    assert eventually(lambda: running_with(MARK) or process.poll() is not None, 120)
    assert process.poll() is None, process.communicate()[1]
    return process


def is_clean(engine):
    return not engine.api.containers(all=True) and not running_with(MARK)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_engine_that_goes_fails_nothing_and_comes_back_empty(own_engine, pool, ending):
    process = grading(pool)
    own_engine.end(ending)
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Docker engine" in said, "Traceback" in said) == (3, True, False)
    assert rows(pool, "select distinct outcome from verdicts") == [("error",)]
    own_engine.start()
    assert eventually(lambda: is_clean(own_engine))


def test_a_container_that_can_be_written_to_goes_with_a_killed_command(own_engine, pool):
    process = grading(pool)
    process.kill()
    process.communicate()
    assert eventually(lambda: is_clean(own_engine), 20)


def test_a_grading_whose_container_is_lost_once_is_done_again(own_engine, pool):
    process, api = grading(pool), own_engine.api
    (first,) = api.containers()
    api.kill(first)
    assert eventually(lambda: {c["Id"] for c in api.containers()} - {first["Id"]}, 40)
    assert eventually(lambda: running_with(MARK), 120)
    api.put_archive(api.containers()[0], "/app", tar_of({"go": File(b"")}))
    said = process.communicate(timeout=120)[1]
    assert rows(pool, "select outcome from verdicts") == [("pass",)], said
