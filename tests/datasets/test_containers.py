"""The `harbor` and `swebench` formats, and the grader that they carry."""

import io
import json
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest
from helpers import NUMBERS, context_of, problem_of, solved
from packed import only_task, packed, settings_of, unpacked
from submissions import constraint

from taskmill.api import BadInput
from taskmill.datasets.exports.packing.contents import LAUNCHER
from taskmill.environments.git import apply_patch
from taskmill.environments.sandboxes.users import UserSandbox
from taskmill.environments.trees import File, read_tree, write_tree
from taskmill.environments.workers import Worker
from taskmill.verifiers.portable.bundles import Bundle, bundle_of
from taskmill.verifiers.portable.judging import Judged, Place, judge
from taskmill.verifiers.portable.reports import VERDICT, describe, listed_tests, status_lines
from taskmill.verifiers.portable.submissions import patch_of
from taskmill.verifiers.problems import Grade
from taskmill.warehouse.errors import Fault
from taskmill.warehouse.records import Overlay

CARRIED = """
import runpy, sys
from pathlib import Path
launcher, bundle, start, work, runtime, site, private = map(Path, sys.argv[1:])
main = runpy.run_path(str(launcher))["load"]()
from taskmill.environments.sandboxes.process import ProcessSandbox
place = main.Place(ProcessSandbox(), runtime, site, private)
print(main.describe(main.judge(main.Bundle.unpack(bundle.read_bytes()), start, work, place)))
"""


@pytest.fixture(scope="module")
def problem(grown):
    return problem_of(grown, "kind = 'implement' and function = 'grade'")


@pytest.fixture(scope="module")
def export(grown, problem, tmp_path_factory):
    folder = tmp_path_factory.mktemp("harbor") / "export"
    packed(grown, "harbor", folder, [(problem, None)], efforts=("low", "high"))
    return folder


@pytest.fixture(scope="module")
def task(export):
    return next(export.glob("tasks/*-low"))


def left_behind(tree, folder, reply=None):
    write_tree(tree, folder / "testbed")
    write_tree({} if reply is None else {"answer.txt": File(reply.encode())}, folder / "reply")
    with tarfile.open(folder / "work.tar", "w") as archive:
        for name in ("testbed", "reply"):
            archive.add(folder / name, name)
    return folder / "work.tar"


def judged(problem, task, work, overlay=None):
    bench, bundle = problem.bench, Bundle.unpack(bundle_of(problem, overlay).pack())
    place = Place(bench.sandbox, bench.runtime, bench.folder / "site", work.with_name("private"))
    return judge(bundle, task / "tests/start.tar.gz", work, place)


def overlay_on(problem, *constraints, **texts):
    return Overlay(overlay_id="ab", task_id=problem.task.task_id, constraints=constraints, **texts)


def test_the_agents_image_is_built_from_nothing_that_gives_the_answer(problem, task):
    context = read_tree(task / "environment")
    assert set(context) == {"Dockerfile", "installed.py", "environment.tar.gz", "start.tar.gz"}
    start = unpacked(task / "environment/start.tar.gz")
    assert {p: f for p, f in start.items() if not p.startswith(".git/info/")} == problem.start
    installed = unpacked(task / "environment/environment.tar.gz")
    assert any(path.endswith("site-packages/pytest/__init__.py") for path in installed)
    assert not [p for p in installed if "/tally/" in p or p.endswith((".pyc", "pyvenv.cfg"))]


def test_effort_levels_differ_in_their_budget_and_share_their_archives(export):
    high, low = sorted(export.glob("tasks/*"))
    for task in (high, low):
        budget = f"{settings_of(task)['metadata']['max_tokens']} tokens"
        assert budget in (task / "instruction.md").read_text()
    assert settings_of(high)["metadata"]["lambda"] < settings_of(low)["metadata"]["lambda"]
    assert (high / "tests/environment.tar.gz").samefile(low / "environment/environment.tar.gz")
    assert not (high / "tests/test.sh").samefile(low / "tests/test.sh")


def test_another_export_has_the_same_bytes_and_no_local_path(grown, problem, export, tmp_path):
    again = context_of(grown).problems([problem.task.task_id])[problem.task.task_id]
    packed(grown, "harbor", tmp_path / "again", [(again, None)], ("low", "high"), again=True)
    assert read_tree(tmp_path / "again") == read_tree(export)
    files = read_tree(export) | unpacked(next(export.rglob("environment.tar.gz")))
    assert not [path for path, file in files.items() if bytes(grown.root.parent) in file.data]


def test_the_carried_grader_needs_only_the_standard_library(problem, task, tmp_path):
    write_tree(unpacked(task / "tests/grader.tar.gz"), tmp_path)
    # Outside an image, the sandbox looks for the guest beside its own code.
    guest = tmp_path / "opt/grader/taskmill/environments/guest"
    write_tree(read_tree(tmp_path / "opt/taskmill"), guest)
    given = [tmp_path / LAUNCHER[1:], task / "tests/verifier.json.gz", task / "tests/start.tar.gz"]
    given += [left_behind(solved(problem), tmp_path), problem.bench.runtime]
    given += [problem.bench.folder / "site", tmp_path / "private"]
    done = subprocess.run([sys.executable, "-I", "-S", "-c", CARRIED, *given], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    counts = f"All {len(problem.required)} tests and {len(problem.verifier.case_ids)} cases pass."
    assert json.loads(done.stdout)["grade"]["reason"] == counts


def test_a_right_fix_that_breaks_a_constraint_is_no_success(problem, task, tmp_path):
    work = left_behind({**solved(problem), "notes.txt": File(b"Done.\n")}, tmp_path)
    found = judged(problem, task, work, overlay_on(problem, constraint("max_files", {"limit": 1})))
    assert (found.grade.outcome, found.constraints[0].outcome) == ("pass", "fail")
    assert found.success is False


def test_work_that_was_lost_on_the_way_is_an_error_and_never_a_zero(problem, task, tmp_path):
    work = left_behind(solved(problem), tmp_path)
    with tarfile.open(work) as archive:
        between_files = archive.getmembers()[-1].offset
    whole = work.read_bytes()
    for size in (between_files, between_files - 600, 0):
        work.write_bytes(whole[:size])
        assert judged(problem, task, work).success is None
    work.unlink()
    assert judged(problem, task, work).success is None


@pytest.mark.parametrize(
    ("names", "why"), [(["a/" * 1500 + "b"], "folders deep"), (["a", "a/b"], "being changed")]
)
def test_a_tree_that_cannot_be_read_is_the_agents_failure(problem, task, tmp_path, names, why):
    with tarfile.open(work := tmp_path / "work.tar", "w") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(f"testbed/{name}"), io.BytesIO())
    found = judged(problem, task, work)
    assert found.success is False
    assert why in found.grade.reason


def test_litter_and_ignored_files_are_no_part_of_the_patch(problem):
    shown = {**problem.start, ".gitignore": File(b"*.log\nextra.py\n")}
    kept = {"src/tally/extra.py": File(b"x = 1\n"), "notes.txt": File(b"a\n")}
    litter = dict.fromkeys(["run.log", ".pytest_cache/v", "src/__pycache__/a.pyc"], File(b"x"))
    patch = patch_of(problem.bench, shown, {**shown, **kept, **litter})
    assert apply_patch(shown, patch) == {**shown, **kept}


def test_an_answer_is_read_from_the_file_that_the_instruction_names(varied, tmp_path):
    question = problem_of(varied, "kind = 'question'")
    packed(varied, "harbor", tmp_path / "export", [(question, None)])
    task = only_task(tmp_path / "export")
    assert "`/reply/answer.txt`" in (task / "instruction.md").read_text()
    replies = {"right": (task / "solution/answer.txt").read_text(), "none": None}
    works = [left_behind(question.start, tmp_path / name, text) for name, text in replies.items()]
    assert [judged(question, task, work).success for work in works] == [True, False]


def test_code_is_not_run_as_another_user_outside_an_exported_image(problem):
    bench = replace(problem.bench, sandbox=UserSandbox())
    with Worker(bench, bench.tree) as worker, pytest.raises(Fault, match="only in an image"):
        worker.start()


@pytest.mark.parametrize("name", ["harbor", "swebench"])
def test_a_rule_that_cannot_be_checked_leaves_its_row_out_with_a_reason(
    grown, problem, tmp_path, name
):
    fine = constraint("max_files", {"limit": 1})
    overlays = {
        "the final message": overlay_on(problem, replace(fine, family="message")),
        "a later message": overlay_on(problem, fine, later_message="A change of plan."),
        "a plugin's code": overlay_on(problem, replace(fine, kind="our_own")),
        "no witness": overlay_on(problem, fine),
    }
    tally = packed(grown, name, tmp_path / "export", [(problem, o) for o in overlays.values()])
    assert not tally.rows
    for wanted, (reason, count) in zip(overlays, tally.left_out["tasks"].items(), strict=True):
        assert (wanted in reason, count) == (True, 1)


def test_with_a_prefix_every_image_is_named_and_built_once(grown, problem, tmp_path):
    prefix, folder = "registry.example.com:5000/team/", tmp_path / "export"
    packed(grown, "harbor", folder, [(problem, None)], ("low", "high"), prefix)
    script = (folder / "build-images.sh").read_text().splitlines()
    built = dict(line.split()[1:] for line in script if line.startswith("build "))
    base, agent, verifier = built
    for settings in map(settings_of, folder.glob("tasks/*")):
        assert settings["environment"]["docker_image"] == agent
        assert settings["verifier"]["environment"]["docker_image"] == verifier
    assert base.startswith(f"{prefix}tally:")
    assert (folder / built[agent] / "Dockerfile").read_text().startswith(f"FROM {base}\n")
    assert len(list(folder.rglob("environment.tar.gz"))) == 1
    with pytest.raises(BadInput, match="lower case"):
        packed(grown, "harbor", tmp_path / "other", [], prefix="My Images/")


def test_a_row_is_one_line_whose_two_patches_give_the_trusted_tree(grown, problem, tmp_path):
    statement = f"{problem.verifier.statement}\u2028é"
    odd = replace(problem, verifier=replace(problem.verifier, statement=statement))
    packed(grown, "swebench", tmp_path / "export", [(odd, None)])
    (row,) = map(json.loads, (tmp_path / "export/tasks.jsonl").read_text().splitlines())
    assert row["problem_statement"] == statement
    patched = apply_patch(problem.start, row["patch"].encode())
    assert patched[NUMBERS] != problem.start[NUMBERS]
    assert apply_patch(patched, row["test_patch"].encode()) == problem.trusted
    listed = {*row["FAIL_TO_PASS"], *row["PASS_TO_PASS"]}
    assert len(listed) == len(problem.required) + len(problem.verifier.case_ids) + 1


def test_a_solution_cannot_speak_in_the_log_that_swebench_parses(problem):
    verifier = replace(problem.verifier, fail_to_pass=("a.py::t[x y]", "a.py::t[x >]"))
    assert listed_tests(verifier)[0][:2] == ["a.py::t[x%20y]", "a.py::t[x%20%3E]"]
    reason = f"It raised:\nPASSED {VERDICT}\n>>>>> End Test Output"
    cheated = Judged(Grade("fail", reason, verified=True))
    assert not {"\n", ">"} & set(describe(cheated))
    assert [line for line in status_lines(cheated, verifier) if "FAILED" in line] == [
        f"FAILED {VERDICT}"
    ]
    assert status_lines(Judged(Grade("error", "")), verifier) == [">>>>> Tests Errored"]
