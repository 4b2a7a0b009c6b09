import os
import shutil
import subprocess

import pytest
from helpers import PROGRAM, copy_of, parts, problem_of, rows, write_settings
from mishaps import small_disk
from planting import plant

from taskmill.api import Workspace
from taskmill.environments.git import apply_patch
from taskmill.environments.installers import run_tool
from taskmill.environments.patches import PatchError

VERDICTS = "select outcome from verdicts order by attempt"


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "small") as made:
        yield made


@pytest.fixture
def solved(grown, tmp_path):
    """With one right rollout, not yet graded."""
    workspace = copy_of(grown, tmp_path / "workspace")
    problem = problem_of(workspace, "kind = 'repair'")
    plant(workspace, problem, {"right": problem.task.reference_patch})
    return workspace


def assert_told(done, place):
    assert (done.returncode, "Traceback" in done.stderr) == (3, False), done.stderr
    assert "A disk is full" in done.stderr and f"MB at {place}" in done.stderr, done.stderr


@pytest.mark.system
def test_a_full_workspace_is_named_keeps_its_rows_and_resumes(solved, disk, bwrap, tmp_path):
    shutil.copytree(solved.root, disk.outside / "w", symlinks=True)
    root, before = disk.folder / "w", {part.name for part in parts(solved)}
    for room, command in ((0, "grade --checkpoint old"), (20, "compact"), (60, "export warehouse")):
        disk.leave(room)
        assert_told(disk.taskmill(*command.split(), "-w", root), root)
        assert not list(disk.outside.rglob(".draft-*"))
        assert {part.name for part in disk.outside.glob("w/tables/*/*")} >= before
    disk.clear()
    assert disk.taskmill("grade", "--checkpoint", "old", "-w", root).returncode == 0
    shutil.copytree(disk.outside / "w", tmp_path / "after", symlinks=True)
    assert rows(Workspace(tmp_path / "after"), VERDICTS) == [("pass",)]


@pytest.mark.system
@pytest.mark.parametrize(("backend", "room"), [("bwrap", 4), ("process", 200)])
def test_a_full_temporary_folder_fails_no_rollout_and_rejects_no_task(
    solved, disk, working, backend, room
):
    settings = write_settings(solved.root, working(backend).name)
    settings.write_text(settings.read_text() + "allow_unisolated_code = true\n")
    rejections, options = solved.sql("from rejections").to_dicts(), ("-w", solved.root)
    disk.leave(room)
    done = disk.taskmill("grade", "--checkpoint", "old", *options, TMPDIR=str(disk.folder))
    assert (done.returncode, "No space left" in done.stderr) == (3, True), done.stderr
    assert_told(disk.taskmill("grow", "--to", "22", *options, TMPDIR=str(disk.folder)), disk.folder)
    assert os.listdir(disk.outside) == ["ballast"]
    assert set(rows(solved, "select reason, detail from rejections")) <= {
        (row["reason"], row["detail"]) for row in rejections
    }
    solved.grade_rollouts()
    assert rows(solved, VERDICTS) == [("error",), ("pass",)]


@pytest.mark.system
def test_a_full_disk_under_an_installer_is_not_blamed_on_the_source(index, disk, tmp_path):
    disk.leave(8)
    done = disk.taskmill("add", "pypi:tally==1.0", "-w", tmp_path / "w", TMPDIR=str(disk.folder))
    assert_told(done, disk.folder)
    assert "Skipped" not in done.stderr


def test_a_tool_that_meets_a_full_disk_has_not_failed_by_itself():
    with pytest.raises(OSError, match="Copying failed: No space left"):
        run_tool(["cp", __file__, "/dev/full"], dict(os.environ), "Copying")


def test_a_patch_cannot_pass_itself_off_as_a_full_disk():
    name = b"No space left on device"
    with pytest.raises(PatchError):
        apply_patch({}, b"--- a/%s\n+++ b/%s\n@@ -1 +1 @@\n-a\n+b\n" % (name, name))


def test_output_that_cannot_be_written_is_a_fault(built):
    with open("/dev/full", "w") as full:
        command = [PROGRAM, "sql", "sources", "-w", built.root]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert_told(done, "")
