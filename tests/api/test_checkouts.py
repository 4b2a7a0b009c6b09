"""What `checkout` gives an outside harness, for each sort of task."""

import json
import os
import re
import shutil
import subprocess

import pytest
from helpers import BASE_IMAGE, CHECKOUT, PROGRAM, context_of, copy_of, problem_of, taskmill
from packed import output_of, running
from sorts import (
    ANSWER,
    at_a_terminal,
    beside_its_tests,
    in_own_image,
    only_problem,
)

from taskmill.api import BadInput
from taskmill.api.terms import terms_of
from taskmill.environments.sandboxes.engine import BASE_LABEL, LABEL, REPO_LABEL, engine
from taskmill.environments.sandboxes.images import image_id
from taskmill.warehouse.records import Overlay


def test_the_prompts_and_the_budget_are_those_of_the_gym(grown, tmp_path):
    problem = problem_of(grown, "kind = 'repair'")
    options = (problem.task.task_id, tmp_path / "tree", "--effort", "low", "--json")
    shown = json.loads(taskmill("checkout", "-w", grown.root, *options).stdout)
    terms = terms_of(context_of(grown), None, ["low"])
    messages, _ = terms.opening(problem, None, effort := terms.levels[0].effort)
    assert [shown["system_prompt"], shown["prompt"]] == [m["content"] for m in messages]
    assert (shown["budget"]["turns"], shown["budget"]["tokens"]) == (effort.turns, effort.tokens)
    assert shown["import_options"] == ["--task", problem.task.task_id, "--effort", "low"]
    assert (shown["image"], shown["workdir"]) == (None, None)
    with pytest.raises(BadInput, match="medium"):
        grown.checkout(problem.task.task_id, tmp_path / "other", effort="huge")


@pytest.mark.parametrize("is_weak", [False, True])
def test_a_row_s_image_holds_no_answer_and_its_diff_is_graded(
    once, bench, docker, tmp_path, is_weak
):
    workspace = beside_its_tests(once, bench) if is_weak else in_own_image(once)
    problem = only_problem(workspace, f"weak_verifier = {is_weak}")
    task_id = problem.task.task_id
    rules = Overlay(overlay_id="ab", task_id=task_id, constraints=(), agents_file="Be brief.\n")
    workspace = copy_of(workspace, tmp_path / "workspace")
    with (store := context_of(workspace).store).writing():
        store.append([rules])
    shown = workspace.checkout(task_id, tmp_path / "tree", overlay="ab")
    assert (shown.python, shown.test_command) == (None, None)
    assert (shown.folder / "postage/prices.py").is_file()
    with running(shown.image, shown.workdir) as run:
        search = f"grep -rlsF {ANSWER} /opt /srv /site /tmp /usr/local .; find /srv -name .git"
        assert run(search, user=("--user", "0")) == ""
        assert run("git rev-list --all --count; git status --porcelain") == "1\n"
        assert run("git show HEAD:AGENTS.md") == rules.agents_file
        assert " passed" in run(f"{shown.image_test_command} tests/*.py")
        run("git apply && git commit -qam Fix", problem.task.reference_patch.decode())
        assert workspace.grade(shown.task_id, run(shown.image_diff_command)).success

    base = problem.task.image or problem.bench.environment.image
    with engine() as api:
        labels = api.inspect_image(shown.image)["Config"]["Labels"]
        assert labels == {LABEL: "image", REPO_LABEL: problem.task.repo_id, BASE_LABEL: base}
        assert is_weak or shown.image in workspace.prune().removed
        assert image_id(api, base)


def test_a_terminal_task_without_files_has_an_image_and_no_folder(once, docker, tmp_path):
    workspace = at_a_terminal(once)
    task = only_problem(workspace, "external_id = 'touch'").task
    printed = taskmill("checkout", "-w", workspace.root, task.task_id, tmp_path / "tree").stdout
    assert re.search(r"docker run .* taskmill/\w+:task-", printed) and "--script FILE" in printed
    assert "git" not in printed and not (tmp_path / "tree").exists()


def test_the_guide_ends_in_a_false_positive_that_hardening_finds(index, bwrap, docker, tmp_path):
    guide = (CHECKOUT / "docs/own-harness.md").read_text().partition("\n## mini-swe-agent")[0]
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/taskmill.toml").write_text(
        f'[images]\npull = false\n[sandbox]\ndocker_image = "{BASE_IMAGE}"\n'
    )
    assert shutil.which("jq"), "The guide needs jq."
    said = output_of(
        *("bash", "-euo", "pipefail", "-c", "".join(re.findall(r"(?s)```sh\n(.*?)```", guide))),
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
    )
    promised = re.findall(r"(?s)```text\n(.*?)```", guide)
    assert "false_positive" in promised[-1]
    assert [text for text in promised if text not in said] == []
