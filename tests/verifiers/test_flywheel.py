import json

import pytest
from helpers import NUMBERS, context_of, copy_of, patch_with, problem_of, rows

from taskmill.rollouts import search
from taskmill.rollouts.episodes import Episode, Group
from taskmill.rollouts.recording import sampled_rows

BODIES = {
    # Right on every score that the tests try, and wrong from 50 to 54.
    "wrong": b'return "high" if score >= 80 else "middle" if score >= 55 else "low"',
    "right": b'return ("low", "middle", "high")[(score >= 50) + (score >= 80)]',
    # Differs only on scores below any that the tests use, of which the statement says nothing.
    "strict": b'assert score >= 0\n    return ["low", "middle", "high"][(score>49) + (score>79)]',
    "failing": b'return "low"',
}


def plant(workspace, function, bodies):
    problem = problem_of(workspace, f"kind = 'implement' and function = '{function}'")
    group = Group(problem.task.task_id, None, search.NAME, "low", 1)
    store, ids = context_of(workspace).store, {}
    for index, (name, body) in enumerate(bodies.items()):
        patch = patch_with(problem, problem.start, {NUMBERS: (b"raise NotImplementedError", body)})
        episode = Episode(patch=patch, final_message="Done.", output_tokens=2, cost_usd=0.001)
        (rollout,) = sampled_rows(group, index, episode, 0)
        store.append([search.checkpoint(), rollout])
        ids[name] = rollout.rollout_id
    workspace.grade_rollouts()
    return problem, ids


@pytest.fixture
def workspace(grown, tmp_path):
    return copy_of(grown, tmp_path / "workspace")


def outcomes(workspace, ids):
    found = dict(rows(workspace, "select rollout_id, outcome from graded_rollouts"))
    return {name: found[rollout_id] for name, rollout_id in ids.items()}


def test_a_wrong_patch_that_version_1_passes_is_caught_and_regraded(workspace):
    problem, ids = plant(workspace, "grade", BODIES)
    before = outcomes(workspace, ids)
    assert before == {"wrong": "pass", "right": "pass", "strict": "pass", "failing": "fail"}

    result = workspace.harden()

    assert (result.false_positives, result.new_versions, result.regraded) == (1, 1, 4)
    assert outcomes(workspace, ids) == before | {"wrong": "fail"}
    ((rollout_id, evidence),) = rows(workspace, "select rollout_id, evidence from findings")
    assert rollout_id == ids["wrong"]
    assert json.loads(evidence)["reference"] == "gives 'middle'"
    history = f"select verifier_version, outcome from verdicts where rollout_id = '{rollout_id}'"
    assert sorted(rows(workspace, history)) == [(1, "pass"), (2, "fail")]
    task_id = problem.task.task_id
    version = workspace.show(f"{task_id}@2")
    assert (version["parent_version"], version["statement"]) == (1, problem.verifier.statement)
    assert all("grade(5" in case["code"] for case in version["generated_cases"])
    assert workspace.grade(task_id, problem.task.reference_patch).success
    assert "grade(5" in workspace.report().read_text()
    assert workspace.harden().audited == 0


def test_a_difference_of_form_is_undecided_and_changes_nothing(workspace):
    body = b"return sum(items, start) * (1 if items[0] in (1, 4, 7, 20) else 1 + 1e-13)"
    _, ids = plant(workspace, "total", {"noisy": body})
    result = workspace.harden()
    assert (result.undecided, result.false_positives, result.new_versions) == (1, 0, 0)
    assert outcomes(workspace, ids) == {"noisy": "pass"}


def test_a_difference_that_does_not_repeat_spares_no_wrong_patch(workspace):
    # Slow once on an input that no test uses: past the audit's limit, but within the grader's.
    slow = b"import time\n    if 20 < score < 50 and not hasattr(time, 'slept'):\n"
    slow += b"        time.slept = time.sleep(2.5)\n    " + BODIES["right"]
    _, ids = plant(workspace, "grade", {"wrong": BODIES["wrong"], "slow": slow})
    result = workspace.harden()
    assert (result.false_positives, result.undecided) == (1, 1)
    assert outcomes(workspace, ids) == {"wrong": "fail", "slow": "pass"}
