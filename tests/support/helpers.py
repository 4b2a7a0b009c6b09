import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from forking import Forks

from taskmill.api import Settings, Workspace
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.sandboxes import backends
from taskmill.environments.sandboxes.docker import DEFAULT_IMAGE
from taskmill.environments.sandboxes.engine import LABEL, engine
from taskmill.environments.trees import File

CHECKOUT = Path(__file__).parents[2]
TALLY = Path(__file__).parent / "tally"
WHEELS = Path(os.environ.get("TASKMILL_TEST_WHEELS", CHECKOUT / ".venv/wheels"))
NUMBERS = "src/tally/numbers.py"
PROGRAM = Path(sys.executable).with_name("taskmill")
BASE_IMAGE = os.environ.get("TASKMILL_TEST_IMAGE", DEFAULT_IMAGE)
SANDBOXES = backends(BASE_IMAGE)
HARDEN = {"look_ahead": False, "inputs": 200, "probes": 20, "cases": 12}
_FORKS, _BENCHES = Forks(), {}


def settings(**sections):
    small = {"rollouts": {"prompts": 10, "group_size": 3}}
    small["overlays"] = {"share": 0.5, "patch_only": 0.8}
    small["harden"] = HARDEN
    small["images"] = {"pull": False}  # no test may make the engine ask a registry
    small["pool"] = {"kinds": ["repair", "implement"]}
    sandbox = {"allow_unisolated_code": True, "docker_image": BASE_IMAGE}
    return Settings.model_validate({**small, "sandbox": sandbox, **sections})


def require(is_there, what):
    """CI has every tool, so there a test fails for want of one."""
    if not is_there:
        (pytest.fail if os.environ.get("TASKMILL_REQUIRE_SANDBOXES") else pytest.skip)(what)


def copy_of(workspace, folder, **sections):
    """A moved workspace. The cache is shared, since it is only read."""
    shutil.copytree(workspace.root, folder, symlinks=True, ignore=shutil.ignore_patterns("cache"))
    (folder / "cache").symlink_to((workspace.root / "cache").resolve())
    return Workspace(folder, settings(**sections))


def grow_tally(workspace):
    """Its three `implement` tasks come first, since tests pick them by name."""
    assert workspace.grow(to=3, kinds=["implement"]).reached
    assert workspace.grow(to=20).reached


def adder(n):
    return {
        "task_id": f"Add/{n}",
        "entry_point": "add",
        "prompt": f'def add(x):\n    """Add {n}."""\n',
        "canonical_solution": f"    return x + {n}\n",
        "test": f"def check(f):\n    assert f(0) == {n}\n    assert f(10) == {10 + n}\n",
    }


def saved(path, *found):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in found))
    return path


def context_of(workspace):
    return workspace._context


def rows(workspace, query):
    return workspace.sql(query).rows()


def value(workspace, query):
    return workspace.sql(query).item()


def parts(workspace):
    return sorted((workspace.root / "tables").rglob("*.parquet"))


def tables_holding(workspace, text):
    names = [folder.name for folder in (workspace.root / "tables").iterdir()]
    return [name for name in names if text in str(rows(workspace, f"from stored.{name}"))]


def problem_of(workspace, where):
    task_id = rows(workspace, f"select task_id from tasks where {where} order by task_id")[0][0]
    return context_of(workspace).problems([task_id])[task_id]


def in_sandbox(problem, sandbox):
    """One bench for each sandbox, so that the reference is proved once in each, as in a run."""
    bench = problem.bench
    key = (bench.layout, bench.environment.environment_id, sandbox.name)
    return replace(problem, bench=_BENCHES.setdefault(key, replace(bench, sandbox=sandbox)))


def solved(problem):
    return apply_patch(problem.start, problem.task.reference_patch)


def patch_with(problem, tree, changes):
    """From the start tree to `tree` with changes: new bytes, an (old, new) pair, or None."""
    tree = dict(tree)
    for path, change in changes.items():
        if change is None:
            del tree[path]
        elif isinstance(change, File):
            tree[path] = change
        elif isinstance(change, tuple):
            assert change[0] in tree[path].data
            tree[path] = File(tree[path].data.replace(*change))
        else:
            tree[path] = File(change)
    return make_patch(problem.start, tree)


def taskmill(*arguments, cwd=None, stdin=None, **variables):
    """Given any variables, it is started afresh."""
    command = list(map(str, (PROGRAM, *arguments)))
    if not variables and _FORKS.lock.acquire(blocking=False):
        try:
            return _FORKS.run(command, cwd, stdin)
        finally:
            _FORKS.lock.release()
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **variables},
        input=stdin,
        capture_output=True,
        text=True,
    )


def running_with(mark):
    """The command lines of live processes that hold this text in their arguments or variables."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (folder / "cmdline").read_bytes()
            if mark.encode() in command + (folder / "environ").read_bytes():
                found.append(command)
    return found


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(condition())


def containers():
    """taskmill's, running or not."""
    with engine() as api:
        return {found["Id"] for found in api.containers(all=True, filters={"label": LABEL})}


def write_settings(folder, backend, image=BASE_IMAGE):
    path = folder / "taskmill.toml"
    path.write_text(f'[sandbox]\nbackend = "{backend}"\ndocker_image = "{image}"\n')
    return path
