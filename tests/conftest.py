import functools
import http.server
import os
import re
import shutil
import tarfile
import threading
from pathlib import Path

import pytest
from helpers import BASE_IMAGE, CHECKOUT, SANDBOXES, TALLY, context_of, copy_of, settings

from taskmill.api import Workspace
from taskmill.environments.runtimes import PYTHON_VERSION
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.images import base_name, image_id
from taskmill.warehouse.errors import Fault


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """A package index on loopback, named only in pip's configuration file. It has tally 1.0."""
    wheels = list(Path(os.environ.get("TASKMILL_TEST_WHEELS", CHECKOUT / ".venv/wheels")).glob("*"))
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
def built(index, tmp_path_factory):
    """A workspace with tally's environment. Tests that write take a copy of it."""
    workspace = Workspace(tmp_path_factory.mktemp("built") / "workspace", settings())
    assert workspace.add("pypi:tally==1.0").failed == {}
    return workspace


@pytest.fixture(scope="session")
def grown(built, tmp_path_factory):
    workspace = copy_of(built, tmp_path_factory.mktemp("grown") / "workspace")
    assert workspace.grow(to=20).reached
    return workspace


@pytest.fixture(scope="session")
def sampled(grown, tmp_path_factory):
    workspace = copy_of(grown, tmp_path_factory.mktemp("sampled") / "workspace")
    workspace.overlay()
    workspace.rollout("search")
    return workspace


@pytest.fixture(scope="session")
def bench(built):
    context = context_of(built)
    return context.bench(context.fetch("sources")[0]["environment_id"])


@pytest.fixture(scope="session")
def baseline(built, bench):
    return context_of(built).baseline(bench.environment.environment_id)


@pytest.fixture(scope="session", autouse=True)
def sandbox_problems():
    """Why each back end cannot be tested. No test may make the engine ask a registry."""
    try:
        with engine(seconds=20) as api:
            base = base_name(BASE_IMAGE, PYTHON_VERSION)
            missing = f"The engine lacks {base}. Pull it, or name another in TASKMILL_TEST_IMAGE."
            docker = None if image_id(api, base) else missing
    except Fault as error:
        docker = str(error)
    with pytest.MonkeyPatch.context() as patch:
        if docker:
            patch.setenv("DOCKER_HOST", f"unix://{CHECKOUT}/no-engine")
        yield {n: (n == "docker" and docker) or s.problem() for n, s in SANDBOXES.items()}


def _working(name, problems):
    if problem := problems[name]:
        (pytest.fail if os.environ.get("TASKMILL_REQUIRE_SANDBOXES") else pytest.skip)(problem)
    return SANDBOXES[name]


@pytest.fixture(params=list(SANDBOXES))
def sandbox(request, sandbox_problems):
    return _working(request.param, sandbox_problems)


@pytest.fixture(params=["bwrap", "docker"])
def isolated(request, sandbox_problems):
    return _working(request.param, sandbox_problems)


@pytest.fixture
def bwrap(sandbox_problems):
    return _working("bwrap", sandbox_problems)


@pytest.fixture
def docker(sandbox_problems):
    return _working("docker", sandbox_problems)
