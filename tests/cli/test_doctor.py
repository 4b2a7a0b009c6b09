import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import taskmill, write_settings


@pytest.fixture
def bare(index, tmp_path):
    """The variables of a machine with neither bubblewrap nor an engine."""
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    return {"PATH": str(tmp_path / "bin"), "DOCKER_HOST": f"unix://{tmp_path}/none"}


def doctor(root, **variables):
    done = taskmill("doctor", "--json", "-w", root, **variables)
    result = json.loads(done.stdout)
    return done.returncode, result["sandbox"], {c["subject"]: c for c in result["checks"]}


def test_a_sandbox_that_works_is_in_use_and_no_workspace_is_made(index, isolated, tmp_path):
    write_settings(tmp_path, isolated.name)
    status, sandbox, checks = doctor(tmp_path)
    assert (status, sandbox) == (0, isolated.name)
    assert {checks[name]["state"] for name in ("git", "packages", isolated.name)} == {"ok"}
    assert [path.name for path in tmp_path.iterdir()] == ["taskmill.toml"]


def test_without_isolation_it_says_how_to_get_some(bare, tmp_path):
    status, sandbox, checks = doctor(tmp_path / "new", **bare)
    assert (status, sandbox, checks["process"]["state"]) == (0, "process", "warning")
    assert "Install the bubblewrap package" in checks["bwrap"]["detail"]
    assert "DOCKER_HOST" in checks["docker"]["detail"]


def test_what_would_stop_a_run_is_broken(bare, tmp_path):
    Path(bare["PATH"], "git").unlink()
    write_settings(tmp_path, "docker")
    status, sandbox, checks = doctor(tmp_path, **bare)
    broken = {name for name, check in checks.items() if check["state"] == "broken"}
    assert (status, sandbox, broken) == (1, None, {"git", "docker", "workspace"})
