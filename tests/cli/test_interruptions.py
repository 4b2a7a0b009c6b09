"""Kills, Ctrl-C and a second writer."""

import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import killing
import pytest
from helpers import TALLY, copy_of, eventually, running_with, taskmill
from mishaps import started

from taskmill.api import Workspace
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.drafts import drafting, sweep_drafts

WRITERS = [
    *("add pypi:other==1", "grow --to 30", "overlay", "checkpoint add c", "harden", "validate"),
    *("rollout --checkpoint search", "grade --checkpoint search", "frontier --lambda low=1"),
    *("rollback a", "finding dismiss a", "export hf", "compact", "purge tally --yes", "run"),
]


class StalledBuild:
    """An `add` whose set-up has started a process, and neither of them heeds SIGTERM."""

    def __init__(self, root, folder):
        self.mark, self.scratch = uuid.uuid4().hex, folder / "scratch"
        self.scratch.mkdir()
        setup = f"trap '' TERM; echo > $TMPDIR/own; MARK={self.mark[:9]}''{self.mark[9:]} sleep 300"
        (folder / "stall.toml").write_text(f'[source.tally]\nsetup = ["{setup}; true"]\n')
        options = ("-w", root, "-c", folder / "stall.toml")
        self.process = started("add", TALLY, *options, TMPDIR=self.scratch)
        assert eventually(lambda: running_with(self.mark), 120)

    def is_gone(self):
        return not running_with(self.mark) and not list(self.scratch.iterdir())


@pytest.mark.system
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_ends_with_all_that_it_started(tmp_path, ending):
    build = StalledBuild(tmp_path / "workspace", tmp_path)
    (os.killpg if ending == signal.SIGINT else os.kill)(build.process.pid, ending)
    said = build.process.communicate(timeout=60)[1]
    assert (build.process.returncode, "Traceback" in said) == (130, False)
    assert "Interrupted. What was stored is safe" in said
    assert eventually(build.is_gone, 2)


@pytest.mark.system
def test_a_second_ctrl_c_ends_it_at_once_and_leaves_nothing_either(tmp_path):
    build = StalledBuild(tmp_path / "workspace", tmp_path)
    while build.process.poll() is None:
        os.killpg(build.process.pid, signal.SIGINT)
        time.sleep(0.1)
    said = build.process.communicate()[1]
    assert (build.process.returncode, "Traceback" in said) == (130, False)
    assert "Stopped at once" in said
    assert eventually(build.is_gone)


@pytest.mark.system
def test_other_writers_are_turned_away_until_the_first_is_killed(grown, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    build = StalledBuild(workspace.root, tmp_path)
    try:
        before = sorted(workspace.root.glob("tables/*/*"))
        for command in WRITERS:
            done = taskmill(*command.split(), "-w", workspace.root)
            assert (done.returncode, "Another taskmill command" in done.stderr) == (3, True), done
        assert taskmill("sql", "tasks", "-w", workspace.root).returncode == 0
        assert sorted(workspace.root.glob("tables/*/*")) == before
    finally:
        build.process.kill()
        build.process.communicate()
    assert taskmill("checkpoint", "add", "c", "-w", workspace.root).returncode == 0
    assert eventually(build.is_gone)


@pytest.mark.system
def test_of_two_first_commands_each_is_stored_or_told_to_wait(tmp_path):
    both = {name: started("checkpoint", "add", name, "-w", tmp_path / "new") for name in "ab"}
    said = {name: process.communicate()[1] for name, process in both.items()}
    stored = {row["checkpoint"] for row in Workspace(tmp_path / "new").checkpoints()}
    assert stored == {name for name, process in both.items() if process.returncode == 0} != set()
    assert all("Another taskmill command" in said[name] for name in both.keys() - stored)


def killed(kills, *command):
    """The exit statuses. Each kill is a workspace and a step."""
    lines = "".join(f"{root} {step}\n" for root, step in kills)
    program = [sys.executable, "-P", killing.__file__, *map(str, command)]
    done = subprocess.run(program, input=lines, capture_output=True, text=True)
    return [int(line) for line in done.stdout.split()]


def drafts_in(folder):
    return list(Path(folder).rglob(".draft-*"))


@pytest.mark.system
def test_a_killed_first_command_leaves_a_whole_workspace_or_none(tmp_path):
    Workspace(tmp_path / "whole").add_checkpoint("c")
    tables = len(list((tmp_path / "whole/tables").iterdir()))
    # Before all tables, among them, before the marker, and before the checkpoint's row.
    kills = [(tmp_path / str(step), step) for step in (1, 20, tables + 4, tables + 5)]
    statuses, opened = killed(kills, "checkpoint", "add", "c"), 0
    for (root, _), status in zip(kills, statuses, strict=True):
        workspace = Workspace(root)
        if status and "There is no workspace" not in taskmill("sql", "tasks", "-w", root).stderr:
            with workspace.connect() as connection:
                opened += all(connection.execute(f"from {view}") for view in descriptions())
        workspace.add_checkpoint("c")
        assert ([c["checkpoint"] for c in workspace.checkpoints()], drafts_in(root)) == (["c"], [])
    assert statuses[0] == -signal.SIGKILL and opened


@pytest.mark.system
def test_a_killed_export_leaves_no_half_and_its_rerun_no_draft(built, tmp_path):
    workspace, out = copy_of(built, tmp_path / "workspace"), tmp_path / "out/snapshot"
    (own := out.with_name(".draft-of-my-own")).mkdir(parents=True)
    assert killed([(workspace.root, 1)], "export", "warehouse", "-o", out) == [-signal.SIGKILL]
    assert not out.exists() and len(drafts_in(out.parent)) == 2 and drafts_in(workspace.root)
    workspace.export("warehouse", out)
    assert drafts_in(tmp_path) == [own]


def test_a_draft_that_is_in_use_is_not_swept(tmp_path):
    with drafting(tmp_path) as draft:
        sweep_drafts(tmp_path)
        assert draft.is_dir()
