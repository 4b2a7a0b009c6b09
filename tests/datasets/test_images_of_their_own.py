"""Exports of tasks that have an image of their own, on a real engine."""

import gzip
import json
from dataclasses import replace

import pytest
from packed import build_images, holds, packed, settings_of, trial_of
from sorts import (
    ANSWER,
    at_a_terminal,
    beside_its_tests,
    in_own_image,
    only_problem,
)

from taskmill.environments.sandboxes.containers import container
from taskmill.environments.trees import File, read_tree
from taskmill.verifiers.in_image import SETTINGS
from taskmill.verifiers.portable.reports import VERDICT
from taskmill.warehouse.records import Asset

SOLVE = "bash /solution/solve.sh"


def left_out(workspace, name, problem, folder):
    (reason,) = packed(workspace, name, folder, [(problem, None)]).left_out["tasks"]
    return reason


def test_a_task_in_its_own_image_takes_the_whole_grader_along(once, docker, tmp_path):
    workspace = in_own_image(once)
    problem = only_problem(workspace, "not weak_verifier")
    trial = trial_of(workspace, problem, tmp_path / "harbor")
    assert not holds(trial.images["environment"], problem.bench.environment.image, ANSWER)
    assert trial.reward(f"bash -lc 'python -m pytest tests/*.py' && {SOLVE}") == 1, trial.said
    assert trial.reward() == 0, trial.said
    bundle = gzip.decompress((trial.task / "tests/verifier.json.gz").read_bytes())
    files = [bundle, *(file.data for file in read_tree(tmp_path / "harbor").values())]
    assert not any(bytes(workspace.root.parent) in data for data in files)

    packed(workspace, "swebench", tmp_path / "rows", [(problem, None)])
    build_images(tmp_path / "rows")
    row = json.loads((tmp_path / "rows/tasks.jsonl").read_text())
    with container(row["image"], "/testbed", trial.limits, 300) as box:
        given = {"eval.sh": row["eval_script"], "tmp/patch.diff": row["patch"]}
        box.write("/", {path: File(text.encode()) for path, text in given.items()})
        command = "git apply /tmp/patch.diff && bash /eval.sh; cd /testbed && git status --short"
        said = box.run(command, 200, log_bytes=20_000)[1]
    assert f"PASSED {VERDICT}" in said and "postage/prices.py" in said.splitlines()[-1]


def test_a_row_that_pytest_grades_in_its_image_leaves_the_answer_behind(
    once, bench, docker, tmp_path
):
    workspace = beside_its_tests(once, bench)
    problem = only_problem(workspace, "weak_verifier")
    trial = trial_of(workspace, problem, tmp_path / "harbor")
    assert not holds(trial.images["environment"], problem.task.image, ANSWER)
    alone = "[ $(git rev-list --all --count) = 1 ] && ! [ -e /srv/clone/.git ] && python -V"
    assert [trial.reward(f"{alone} && {SOLVE}"), trial.reward()] == [1, 0], trial.said

    assert "imported image" in left_out(workspace, "swebench", problem, tmp_path / "rows")
    gone = replace(problem, task=replace(problem.task, image=f"sha256:{'0' * 64}"))
    assert "not on the Docker engine" in left_out(workspace, "harbor", gone, tmp_path / "gone")
    script = replace(problem.settings, script={"test_line": "make test"}).asset()
    scripted = replace(problem, verifier=replace(problem.verifier, assets=(script,)))
    assert "needs swebench" in left_out(workspace, "harbor", scripted, tmp_path / "script")


@pytest.mark.parametrize("name", ["touch", "coding"])
def test_a_terminal_task_is_graded_by_its_own_script_with_no_history(once, docker, tmp_path, name):
    workspace = at_a_terminal(once)
    problem = only_problem(workspace, f"external_id = '{name}'")
    trial = trial_of(workspace, problem, tmp_path / "harbor")
    alone = '[ ! -e .git ] || [ "$(git rev-list --all --count)" = 1 ]'
    assert [trial.reward(f"{alone} && {SOLVE}"), trial.reward()] == [1, 0], trial.said
    assert settings_of(trial.task)["verifier"]["env"] == {"WANTED": 'a "b"'}
    if name == "coding":
        kept = [asset for asset in problem.verifier.assets if asset.path == SETTINGS]
        assets = (*kept, Asset("tests/test.sh", b"git checkout 1234abc -- tests"))
        reading = replace(problem, verifier=replace(problem.verifier, assets=assets))
        assert "git history" in left_out(workspace, "harbor", reading, tmp_path / "reading")
