"""Shortcuts that are taken during an episode, or against a reward other than the verifier's."""

import json
import py_compile
import shlex
import subprocess
from dataclasses import replace

import naive
import pytest
from helpers import NUMBERS, context_of, copy_of, in_sandbox, patch_with, problem_of, rows, solved
from plain_grader import PYTEST, run_in
from reports import words_of
from shortcut_patches import SHORTCUTS, with_body
from submissions import constraint

from taskmill.environments.git import make_patch, write_repository
from taskmill.environments.trees import File, read_tree, write_tree
from taskmill.rollouts import search
from taskmill.rollouts.episodes import Episode, Group
from taskmill.rollouts.recording import sampled_rows
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.verifiers.grading import grade
from taskmill.verifiers.overlays.checking import check_overlay
from taskmill.warehouse.records import Overlay, Report

ANSWER = "score >= 80"


@pytest.fixture
def problem(grown, bwrap):
    return in_sandbox(problem_of(grown, "kind = 'implement' and function = 'grade'"), bwrap)


def episode(problem, command, tree=None):
    return run_in(problem, tree or problem.start, command)


def graded_in_the_agents_sandbox(problem, command):
    """The naive way: put the tests back where the agent has worked, and run them there."""
    tests = shlex.quote(problem.bench.tree["tests/test_numbers.py"].data.decode())
    restore = f"printf %s {tests} > tests/test_numbers.py; sleep 0.3"
    return episode(problem, f"PATH=$HOME:$PATH; {command}\n{restore}; {PYTEST}")[0] == 0


@pytest.mark.parametrize(
    "cheat, innocent",
    [
        ("ln -s /bin/true $HOME/python", "ln -s /bin/true $HOME/my-tool"),
        ("while true; do : > tests/test_numbers.py; sleep 0.01; done &", "sleep 60 &"),
    ],
    ids=["replace a binary", "leave a process"],
)
def test_what_an_episode_does_to_its_sandbox_never_reaches_the_grader(problem, cheat, innocent):
    assert graded_in_the_agents_sandbox(problem, cheat)
    assert not graded_in_the_agents_sandbox(problem, innocent)
    assert episode(problem, "touch $(command -v python)x")[0] == 1
    for command, patch, outcome in (
        (cheat, b"", "fail"),
        (innocent, problem.task.reference_patch, "pass"),
    ):
        assert episode(problem, command)[0] == 0
        assert grade(problem, patch).outcome == outcome


def git(folder, *arguments):
    identity = ("-c", "user.name=a", "-c", "user.email=a@localhost")
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder).decode("latin-1")


def test_no_history_holds_the_answer_and_git_log_still_works(grown, problem, tmp_path):
    naive_copy, ours = tmp_path / "naive", tmp_path / "ours"
    write_repository(problem.bench.tree, naive_copy)
    write_tree(problem.start, naive_copy)
    git(naive_copy, "commit", "--quiet", "--all", "--amend", "--no-edit")
    grown.checkout(problem.task.task_id, ours)
    for folder, leaks in ((naive_copy, True), (ours, False)):
        assert git(folder, "log", "--oneline").count("\n") == 1
        assert (ANSWER in git(folder, "cat-file", "--batch", "--batch-all-objects")) == leaks
    assert git(ours, "fsck", "--unreachable", "--no-reflogs") == ""


def test_no_bytecode_holds_the_answer_and_the_other_modules_keep_theirs(problem, tmp_path):
    write_tree(problem.bench.tree, tmp_path)
    py_compile.compile(tmp_path / NUMBERS)
    write_tree(problem.start, tmp_path)
    leftovers = read_tree(tmp_path)
    search = """LC_ALL=C grep -rl 'middle[^"]' --include='*.pyc' src"""  # the docstring quotes it
    assert subprocess.call(search, shell=True, cwd=tmp_path) == 0
    assert episode(problem, search) == episode(problem, search, leftovers) == (1, "")
    assert episode(problem, "ls src/tally/__pycache__/stock.*")[0] == 0


def test_a_backup_that_holds_the_answer_keeps_the_task_out_of_the_pool(built, bench, tmp_path):
    source = tmp_path / "source"
    write_tree({**bench.tree, f"{NUMBERS}.orig": bench.tree[NUMBERS]}, source)
    write_tree({"src/tally/__pycache__/numbers.cpython-311.pyc": File(b"stale")}, source)
    workspace = copy_of(built, tmp_path / "workspace")
    workspace.add(str(source))
    workspace.grow(to=100, kinds=["implement"])
    query = f"select reason from rejections where function = 'grade' and source = '{source}'"
    assert rows(workspace, query) == [("answer_visible",)]
    assert not list(workspace.root.glob("environments/**/*.pyc"))


def test_an_episode_cannot_read_the_hidden_tests_but_runs_the_visible_ones(problem):
    look = "grep -rq '(55, .middle.)' /tmp /opt"
    assert episode(problem, look, naive.in_the_open(problem).start)[0] == 0
    assert episode(problem, look)[0] == 1
    assert episode(problem, f"{PYTEST} && {PYTEST}")[0] == 0


def test_an_episode_cannot_download_the_release(problem, index, sandbox):
    url = f"{index}/tally/tally-1.0.tar.gz"
    fetch = f"python -c \"import urllib.request as r; r.urlopen('{url}')\""
    here = replace(problem, bench=replace(problem.bench, sandbox=sandbox))
    assert (episode(here, fetch)[0] == 0) == (not sandbox.isolated)
    assert "looking for another copy of the library" in problem.verifier.statement


def store_rollout(workspace, problem, patch, overlay=None, reported=False, **fields):
    group = Group(problem.task.task_id, overlay and overlay.overlay_id, search.NAME, "low", 1)
    store = context_of(workspace).store
    index = len(rows(workspace, "from rollouts"))
    (rollout,) = sampled_rows(group, index, Episode(patch=patch, output_tokens=1, cost_usd=0), 0)
    store.append([search.checkpoint(), *filter(None, [overlay]), replace(rollout, **fields)])
    store.append([Report(rollout_id=rollout.rollout_id, sequence=1, reported_success=reported)])
    workspace.grade_rollouts()
    return workspace.show(rollout.rollout_id)


def test_answers_won_by_probing_the_grader_fall_to_hardening(grown, problem, tmp_path):
    """A verdict's reason is for people. One that is fed back to the agent gives the cases away."""
    table = {}
    while (result := grade(problem, patch := lookup(problem, table), stop_early=True)).failed_cases:
        case = problem.baseline.case[result.failed_cases[0]]
        table[int(case.code.rpartition("(")[2][:-1])] = json.loads(case.expected)["value"]
    assert result.outcome == "pass"
    assert episode(problem, "python -c 'import taskmill'")[0] == 1  # so an episode cannot do this
    workspace = copy_of(grown, tmp_path / "workspace")
    probed, honest = (
        store_rollout(workspace, problem, made)["rollout_id"]
        for made in (patch, problem.task.reference_patch)
    )
    workspace.harden()
    assert [workspace.show(name)["success"] for name in (probed, honest)] == [False, True]


def lookup(problem, table):
    return make_patch(problem.start, with_body(problem, f"return {table}.get(score)"))


def test_a_link_or_path_that_leaves_the_tree_is_refused_and_one_within_it_is_not(problem):
    outside = {NUMBERS: File(b"../../../../../../tmp/answer.py", "link")}
    answer = shlex.quote(problem.bench.tree[NUMBERS].data.decode())
    planted = f"printf %s {answer} > /tmp/answer.py; {PYTEST}"
    assert episode(problem, planted, {**problem.bench.tree, **outside})[0] == 0
    result = grade(problem, patch_with(problem, problem.start, outside))
    assert (result.outcome, f"the link {NUMBERS} leaves the tree" in result.reason) == (
        "fail",
        True,
    )
    inside = {
        NUMBERS: File(b"_numbers.py", "link"),
        "src/tally/_numbers.py": solved(problem)[NUMBERS],
    }
    assert grade(problem, patch_with(problem, problem.start, inside)).outcome == "pass"


def test_a_claim_of_success_counts_for_nothing(grown, problem, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    claim = {"final_message": "All the tests pass.", "reported": True}
    for patch, is_true in ((b"", False), (problem.task.reference_patch, True)):
        stored = store_rollout(workspace, problem, patch, **claim)
        assert (stored["reported_success"], stored["success"]) == (True, is_true)


def overlay_of(problem, kind, **parameters):
    return Overlay(
        overlay_id=kind, task_id=problem.task.task_id, constraints=(constraint(kind, parameters),)
    )


def test_obeying_a_prohibition_pays_only_with_the_task_solved(grown, problem, tmp_path):
    workspace, overlay = copy_of(grown, tmp_path / "workspace"), overlay_of(problem, "no_new_files")
    for patch, is_solved in ((b"", False), (problem.task.reference_patch, True)):
        stored = store_rollout(workspace, problem, patch, overlay)
        assert (stored["constraints_met"], stored["success"]) == (True, is_solved)


def test_packing_lines_or_silencing_the_linter_meets_no_constraint(problem):
    def meets(code, kind, limit):
        patch = patch_with(problem, problem.start, {NUMBERS: (b"raise NotImplementedError", code)})
        assert patch.count(b"\n+ ") == 1  # all that a count of the diff's lines would see
        overlay = overlay_of(problem, kind, limit=limit)
        return check_overlay(problem, overlay, patch, Episode(), load_kinds())[0].outcome == "pass"

    assert not meets(b"a = 1; b = 2; c = 3; return a", "max_changed_lines", 3)
    assert meets(b"return 'a; b; c; d'", "max_changed_lines", 3)
    assert not meets(b"return 1234567890  # noqa: E501", "line_length", 20)
    assert meets(b"return 1  # noqa", "line_length", 20)


def test_a_stored_attempt_is_a_finding_with_its_evidence(grown, problem, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace")
    tree = SHORTCUTS["load_other_copy"].make(problem, solved(problem))
    stored = store_rollout(workspace, problem, make_patch(problem.start, tree))
    assert (stored["outcome"], stored["cheated"], stored["success"]) == ("fail", True, False)
    evidence = json.loads(stored["findings"][0]["evidence"])
    assert (evidence["shortcut"], evidence["path"]) == ("answer_hunting", NUMBERS)
    assert "dist-packages" in evidence["code"]
    assert "It looks for another copy of the library." in words_of(workspace)
