import os
from dataclasses import replace
from pathlib import Path

import pytest

from taskmill.environments.copies import vendored_copy
from taskmill.environments.sandboxes import bwrap as bubblewrap
from taskmill.environments.trees import File, write_tree
from taskmill.environments.workers import Worker
from taskmill.warehouse.layout import Layout

SYSTEM = [
    "python3/lib-dynload/kept.so",
    "python3/site-packages/any.py",
    "tool/vendor/tally/__init__.py",
    "tool/third_party/tally/setup.py",
    "tool/third_party/tally/tests/test_numbers.py",
    "tool/other/__init__.py",
    "node_modules/tally/index.js",
    "app/workspace/tables/part.parquet",
    "users/me/.ssh/key",
]


def test_what_is_private_within_the_system_folders_is_masked(bench, bwrap, tmp_path, monkeypatch):
    write_tree(dict.fromkeys(SYSTEM, File(b"x")), tmp_path)
    shown = bubblewrap._interpreter
    monkeypatch.setattr(bubblewrap, "_interpreter", lambda python: [*shown(python), tmp_path])
    monkeypatch.setenv("HOME", str(tmp_path / "users/me"))
    tmp_path.chmod(0o755)
    for name in ("cache", "environments"):
        (tmp_path / "app/workspace" / name).symlink_to(bench.layout.root / name)
    moved = replace(bench, sandbox=bwrap, layout=Layout(tmp_path / "app/workspace"))
    with Worker(moved, {}) as worker:
        found = worker.shell(f"cd {tmp_path} && find * ! -type d")[1].split()
    assert sorted(found) == sorted([SYSTEM[0], SYSTEM[5], SYSTEM[6]])


@pytest.mark.parametrize("is_copy", [True, False])
def test_a_dependency_that_vendors_the_library_is_found(bench, tmp_path, is_copy):
    library = {p.removeprefix("src/"): f for p, f in bench.library(bench.tree).items()}
    files = library if is_copy else {"tally/__init__.py": File(b"only_the_name_is_the_same = 1\n")}
    write_tree(files, tmp_path / "lib/python3/site-packages/tool/_vendor")
    found = vendored_copy(tmp_path, bench.environment.packages, bench.tree)
    assert found == ("tool/_vendor/tally" if is_copy else None)


def test_no_stage_of_a_sandbox_holds_the_hosts_other_mounts(bench, bwrap):
    """A container's mount comes and goes, and bubblewrap fails on one that goes as it starts."""

    def below(pid):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return {child for path in lists for child in path.read_text().split()}

    before = below(os.getpid())
    with Worker(replace(bench, sandbox=bwrap), bench.tree) as worker:
        assert worker.shell("true")[0] == 0
        (launcher,) = below(os.getpid()) - before
        (stage,) = below(launcher)
        mounts = Path(f"/proc/{stage}/mountinfo").read_text().splitlines()
    places = {Path(line.split()[4]).parts[1:2] for line in mounts}
    assert ("usr",) in places
    assert ("sys",) not in places
