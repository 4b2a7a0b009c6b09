"""The views of behaviour and results, and `compare`, on cases that were worked out by hand."""

from math import comb

import pytest
from helpers import context_of, rows, taskmill

from taskmill.api import Refused, Workspace
from taskmill.rollouts.episodes import Episode, Group
from taskmill.rollouts.recording import sampled_rows
from taskmill.warehouse import records as r


def patch(lines):
    head = f"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,{lines} @@\n"
    return (head + "+x = 1\n" * lines).encode()


def attempts(checkpoint, task, outcomes, *commands, cost=0.1, lines=2):
    """`outcomes` has a letter for each: pass, fail or error."""
    names = dict.fromkeys(("source", "repo_id", "environment_id", "kind", "shape"), "")
    yield r.Task(task_id=task, keys=(), reference_lines=2, **names)
    yield r.Checkpoint(checkpoint=checkpoint)
    actions = [
        r.Action(turn=turn, tool="shell", kind="shell", action=command)
        for turn, command in enumerate(commands, 1)
    ]
    group = Group(task, None, checkpoint, "low", 1)
    for index, letter in enumerate(outcomes):
        yield from sampled_rows(
            group, index, Episode(actions, patch=patch(lines), cost_usd=cost), 0
        )
        yield r.Verdict(
            rollout_id=group.rollout_id(index),
            verifier_version=1,
            attempt=1,
            grader_version=1,
            outcome={"p": "pass", "f": "fail", "e": "error"}[letter],
            reason="",
            seconds=0,
        )


@pytest.fixture
def holding(tmp_path):
    def make(*groups):
        workspace = Workspace(tmp_path)
        context_of(workspace).store.append([row for group in groups for row in group])
        return workspace

    return make


def test_pass_at_k_is_the_unbiased_estimate_over_the_tasks_with_enough_verdicts(holding):
    workspace = holding(attempts("c", "t", "pffpf"), attempts("c", "u", "fefp"))
    each = [
        [1 - comb(n - c, k) / comb(n, k) for n, c in ((5, 2), (3, 1)) if n >= k]
        for k in range(1, 6)
    ]
    assert rows(workspace, "select tasks, pass_at_k from pass_at_k order by k") == [
        (len(chances), pytest.approx(sum(chances) / len(chances))) for chances in each
    ]


def test_failures_are_paid_for_and_one_unknown_cost_makes_the_sum_unknown(holding):
    known = (attempts("a", "t", "ppf"), attempts("a", "u", "fff"))
    workspace = holding(*known, attempts("b", "t", "p"), attempts("b", "u", "p", cost=None))
    query = "select usd_per_solve, usd_per_solved_task from cost_per_solve order by checkpoint"
    assert rows(workspace, query) == [pytest.approx((0.3, 0.6)), (None, None)]


def test_the_spread_is_over_whole_repeats_of_the_tasks(holding):
    workspace = holding(attempts("c", "t", "ppf"), attempts("c", "u", "pff"))
    columns = (
        "tasks, repeats, mixed_tasks, solve_rate, solve_rate_stddev, worst_repeat, best_repeat"
    )
    assert rows(workspace, f"select {columns} from repeat_spread") == [(2, 3, 2, 0.5, 0.5, 0, 1)]


def test_only_a_pass_far_larger_than_the_reference_is_oversized(holding):
    workspace = holding(attempts("c", "t", "pf", lines=40), attempts("c", "u", "p", lines=12))
    assert rows(workspace, "select task_id, ratio from oversized_passes") == [("t", 20)]


def test_tests_count_as_run_only_after_the_last_edit_also_within_one_command(holding):
    edit = "sed -i s/1/2/ a.py"
    workspace = holding(
        attempts("c", "1", "p", "ls", "cat a.py", f"{edit} && pytest"),
        attempts("c", "2", "p", f"pytest; {edit}"),
        attempts("c", "3", "p", edit, "pytest", "echo 1 > scratch.py"),
        attempts("c", "4", "f", "pytest"),
    )
    columns = "steps_to_first_edit, tested_after_last_edit, tested_after_last_fix"
    assert rows(workspace, f"select {columns} from behaviour order by task_id") == [
        (2, True, True),
        (0, False, False),
        (0, False, True),
        (None, None, None),
    ]
    turns = "select turns from turns_by_label where label = 'explore'"
    assert rows(workspace, turns) == [(2,)]


def test_checkpoints_are_compared_on_shared_tasks_with_each_task_counting_once(holding):
    workspace = holding(
        attempts("a", "only", "pppp"),
        attempts("a", "t", "pfffffff"),
        attempts("a", "u", "f"),
        attempts("b", "t", "pf", cost=0.3),
        attempts("b", "u", "pe", cost=0.3),
        attempts("c", "other", "p"),
    )
    result = workspace.compare("a", "b")
    assert (result.tasks, result.rollouts, result.only_b_solves) == (2, (9, 3), ["u"])
    found = {measure.name: measure for measure in result.measures}
    rate = found["solve_rate"]
    assert (rate.a.value, rate.b.value, rate.difference.value) == (1 / 16, 3 / 4, 11 / 16)
    assert rate.difference.low < 0 < rate.difference.value < rate.difference.high <= 1
    assert found["cost_usd"].difference.value == pytest.approx(0.2)
    assert "Only b solves 1: u" in taskmill("compare", "a", "b", "-w", workspace.root).stdout
    with pytest.raises(Refused, match="No task has verdicts for both"):
        workspace.compare("a", "c")
