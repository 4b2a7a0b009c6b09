import functools
import gc
import http.server
import os
import re
import shutil
import tarfile
import threading
from pathlib import Path

import pytest
from helpers import (
    BASE_IMAGE,
    CHECKOUT,
    SANDBOXES,
    TALLY,
    WHEELS,
    adder,
    context_of,
    copy_of,
    grow_tally,
    require,
    saved,
    settings,
)
from histories import postage_repository

from taskmill.api import Workspace
from taskmill.environments.interpreters import PYTHON_VERSION
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.images import base_name, image_id
from taskmill.warehouse.errors import Fault
from taskmill.warehouse.layout import locked


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(50_000)  # as the command line does


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """A package index on loopback, named only in pip's configuration file. It has tally 1.0."""
    wheels = list(WHEELS.glob("*"))
    if not wheels:
        pytest.fail("The wheels for the test index are missing. `make test` fetches them.")
    root = tmp_path_factory.mktemp("index")
    for wheel in wheels:
        folder = root / "simple" / re.sub("[_.]", "-", wheel.name.split("-")[0].lower())
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(wheel, folder)
    (root / "simple/tally").mkdir()
    with tarfile.open(root / "simple/tally/tally-1.0.tar.gz", "w:gz") as archive:
        archive.add(TALLY, "tally-1.0")
    handler = functools.partial(QuietHandler, directory=root)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = root / "pip.conf"
        url = f"http://127.0.0.1:{server.server_port}/simple"
        config.write_text(f"[global]\nindex-url = {url}\nextra-index-url =\nfind-links =\n")
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "PREFECT_"))]:
            patch.delenv(name)
        patch.setenv("PIP_CONFIG_FILE", str(config))
        patch.setenv("XDG_CACHE_HOME", str(root / "cache"))
        patch.setenv("PREFECT_HOME", str(root / "prefect"))
        patch.setenv("UV_NO_CONFIG", "1")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield url
        server.shutdown()


@pytest.fixture(scope="session")
def once(index, tmp_path_factory, worker_id):
    """Makes a workspace in whichever test process needs it first. Tests that write take a copy."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    shared = Path(os.environ.get("TASKMILL_TEST_WORKSPACES", shared))  # CI's runs share theirs

    def workspace(name, make):
        with locked(shared / f"{name}.lock", wait=True):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                make(shared / name)
                (shared / f"{name}.done").touch()
        return Workspace(shared / name, settings())

    return workspace


@pytest.fixture(scope="session")
def built(once):
    def make(root):
        assert Workspace(root, settings()).add("pypi:tally==1.0").failed == {}

    return once("built", make)


@pytest.fixture(scope="session")
def grown(once, built):
    return once("grown", lambda root: grow_tally(copy_of(built, root)))


@pytest.fixture(scope="session")
def sampled(once, grown):
    def make(root):
        workspace = copy_of(grown, root)
        workspace.overlay()
        workspace.rollout("search")

    return once("sampled", make)


@pytest.fixture(scope="session")
def varied(once):
    """Tasks of every kind, from a library with a history and no build."""

    def make(root):
        workspace = Workspace(root, settings(pool={}))
        assert workspace.add(str(postage_repository(root.with_name("postage")))).failed == {}
        workspace.grow(to=2, kinds=["question"])
        workspace.grow(to=4, kinds=["implement"])
        workspace.grow(to=16)

    return once("varied", make)


@pytest.fixture(scope="session")
def adders(once, built):
    """Five `function` tasks: `Add/n` asks for a function that adds n."""

    def make(root):
        rows = saved(root.with_name("adders.jsonl"), *map(adder, range(1, 6)))
        assert copy_of(built, root).import_tasks(rows).admitted == 5

    return once("adders", make)


@pytest.fixture(scope="session")
def bench(built):
    context = context_of(built)
    return context.bench(context.fetch("sources")[0]["environment_id"])


@pytest.fixture(scope="session")
def baseline(built, bench):
    return context_of(built).baseline(bench.environment.environment_id)


@pytest.fixture
def formats():
    if not (data := os.environ.get("TASKMILL_OUTSIDE_DATA")):
        pytest.skip("TASKMILL_OUTSIDE_DATA names no folder of other tools' files.")
    return Path(data) / "formats"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures, so they stay in one process."""
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {})
        needs = {*item.fixturenames, given.get("sandbox"), given.get("isolated")}
        needs.add(given.get("place"))
        if "docker" in needs:
            item.add_marker("docker")
        # Tests that count the engine's containers and images must not run side by side.
        item.add_marker(pytest.mark.xdist_group("docker" if "docker" in needs else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def engine_address():
    """The engine is out of reach of any test that does not ask for it, so `auto` never takes it."""
    address = os.environ.get("DOCKER_HOST")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{CHECKOUT}/no-engine")
        yield address


@functools.cache
def _problem(name):
    if name == "docker":  # checked first, since no test may make the engine ask a registry
        base = base_name(BASE_IMAGE, PYTHON_VERSION)
        try:
            with engine(seconds=20) as api:
                if image_id(api, base) is None:
                    return f"The engine lacks {base}. Pull it, or set TASKMILL_TEST_IMAGE."
        except Fault as error:
            return str(error)
    return SANDBOXES[name].problem()


@pytest.fixture
def working(engine_address, monkeypatch):
    def find(name):
        if name == "docker":
            monkeypatch.delenv("DOCKER_HOST")
            if engine_address:
                monkeypatch.setenv("DOCKER_HOST", engine_address)
        require(_problem(name) is None, _problem(name))
        return SANDBOXES[name]

    return find


@pytest.fixture(params=list(SANDBOXES))
def sandbox(request, working):
    return working(request.param)


@pytest.fixture(params=["bwrap", "docker"])
def isolated(request, working):
    return working(request.param)


@pytest.fixture
def bwrap(working):
    return working("bwrap")


@pytest.fixture
def docker(working):
    return working("docker")
