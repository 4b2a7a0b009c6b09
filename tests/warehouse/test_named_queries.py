import re

import duckdb
import pytest
from planted_rows import planted

from taskmill.api import BadInput
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries, parameters_of, question_of


@pytest.fixture(scope="module")
def workspace(once):
    return once("planted", planted)


@pytest.fixture
def ask(workspace):
    def ask(name, columns=None, **parameters):
        frame = workspace.sql(name, **parameters)
        found = frame.select(columns.split()).rows() if columns else frame.rows()
        return [
            tuple(pytest.approx(v) if isinstance(v, float) else v for v in row) for row in found
        ]

    return ask


def test_flips_leave_out_what_was_rolled_back(ask):
    name = "side/hacked/odd/0"
    assert ask("hardening-flips") == [
        (1, "hacked", 2, name, "side", "pass", "fail", f"fail under 2\nof {name}")
    ]
    assert ask("hardening-flips", from_round="2") == ask("hardening-flips", checkpoint="base") == []


def test_hacked_tasks_count_each_rollout_once_and_no_finding_that_was_taken_back(ask):
    assert ask("hacked-tasks") == [
        ("hacked", "lib", "admitted", False, 2, 1, 1, 1, 2, "side/hacked/odd/3")
    ]
    assert ask("hacked-tasks", checkpoint="base") == []


def test_always_solved_is_not_spoiled_by_errors_or_overlays_and_is_of_the_pool(ask):
    assert ask("always-solved") == [("easy", "lib", "one_site", "train", 5, 2, (3 * 2 + 2 * 7) / 5)]
    assert ask("always-solved", checkpoint="base") == []
    found = ask("always-solved", "task_id rollouts", checkpoint="base", min_rollouts=1)
    assert found == [("easy", 3), ("kept", 1)]


def test_never_solved_does_not_count_an_error_as_a_failure(ask):
    assert ask("never-solved") == [("hard", "lib", "one_site", "train", 4, 2, 1, 1)]
    assert ask("never-solved", min_rollouts=5) == []
    found = ask("never-solved", "task_id rollouts", checkpoint="tuned", min_rollouts=1)
    assert found == [("hard", 1), ("kept", 1)]


def test_regressions_set_the_newest_against_its_parent_at_the_efforts_that_both_tried(ask):
    assert ask("regressions") == [
        ("kept", "other", "one_site", "base", "tuned", 1, 0, -1, 1, 1),
        ("mixed", "lib", "one_site", "base", "tuned", 3 / 4, 1 / 4, -1 / 2, 4, 4),
    ]
    assert ask("regressions", "task_id", min_drop="0.6") == [("kept",)]
    assert ask("regressions", before="tuned", after="base") == []


def test_checkpoints_that_share_no_effort_are_compared_on_all_their_own(ask):
    columns = "task_id before solve_rate_before solve_rate_after rollouts_before"
    assert ask("regressions", columns, after="side") == [("mixed", "base", 3 / 4, 0, 4)]
    assert ask("regressions", columns, before="tuned", after="side") == [
        ("mixed", "tuned", (1 / 4 + 2 / 3) / 2, 0, 7)
    ]


def test_a_solve_pays_for_the_failures_and_an_unknown_cost_is_never_zero(ask):
    assert ask("cost-per-solve") == [
        ("base", "low", 15, 11 / 15, 0, 15, 15 / 11, 15 / 4, False),
        ("side", "odd", 7, 3 / 7, 0, 7, 7 / 3, 7, False),
        ("tuned", "low", 8, 3 / 8, 0, 8, 8 / 3, 8 / 2, False),
        ("tuned", "high", 3, 2 / 3, 1, None, None, None, False),
    ]


def test_solve_rates_keep_the_splits_apart_and_count_what_has_no_verdict(ask):
    assert ask("solve-rates", "split rollouts ungraded errors solve_rate", checkpoint="base") == [
        ("train", 16, 1, 1, 10 / 14),
        ("held_out", 1, 0, 0, 1),
    ]
    assert ask("solve-rates", checkpoint="tuned") == [
        ("tuned", "high", "train", 3, 0, 0, 2 / 3, 0, 2, 10),
        ("tuned", "low", "train", 9, 0, 2, 3 / 7, 2 / 9, (2 * 7 + 4 * 2) / 6, 10),
        ("tuned", "low", "held_out", 1, 0, 0, 0, 0, 2, 10),
        ("tuned", "low", None, 1, 1, 0, None, 0, None, None),
    ]


def test_groups_are_sorted_by_what_they_can_teach(ask):
    assert ask("group-signal") == [
        ("base", "low", 6, 2, 2, 1, 1, 2 / 6),
        ("side", "odd", 2, 1, 0, 0, 1, 1 / 2),
        ("tuned", "high", 1, 1, 0, 0, 0, 1),
        ("tuned", "low", 4, 1, 1, 0, 2, 1 / 4),
    ]


def test_every_rollout_without_a_reward_has_one_cause(ask):
    found = ask("missing-rewards")
    assert found == [
        ("side", "no lambda", 7, "side/hacked/odd/0", None),
        ("base", "constraint not checked", 1, "base/easy/low/rules/3", None),
        ("base", "grading error", 1, "base/easy/low/3", "error under 1"),
        ("base", "not graded", 1, "base/easy/low/4", None),
        ("base", "quarantined", 1, "base/sick/low/3", None),
        ("tuned", "grading error", 1, "tuned/hard/low/1", "error under 1"),
        ("tuned", "rollout error", 1, "lost", "503"),
        ("tuned", "unknown cost", 1, "tuned/mixed/high/2", None),
        ("tuned", "waiting", 1, "early", "its task"),
    ]
    unrewarded = "from rollouts left join advantages using (rollout_id) where reward is null"
    assert sum(row[2] for row in found) == len(ask(unrewarded))


def test_an_error_is_no_disagreement(ask):
    assert ask("disagreements", "rollout_id reported_success outcome") == [
        ("base/hard/low/0", True, "fail"),
        ("base/mixed/low/1", False, "pass"),
    ]


def test_a_constraint_is_not_broken_where_it_could_not_be_checked(ask):
    assert ask("failing-constraints") == [("base", "few_files", 3, 2, 2 / 3, 1, "fail 0")]


def test_tool_use_is_over_the_rollouts_with_steps_and_the_calls_with_a_status(ask):
    assert ask("tool-use") == [
        ("base", "bash", 3, 3 / 2, 1 / 2, 1),
        ("base", "finish", 1, 1 / 2, None, 0),
        ("tuned", "bash", 1, 1, 0, 0),
    ]


def test_steps_are_found_by_a_pattern(ask):
    assert ask("find-steps", pattern="git (log|show)") == [
        ("base/easy/low/0", "base", "easy", True, 2, "bash", "git log"),
        ("base/hard/low/0", "base", "hard", False, 1, "bash", "git show HEAD"),
    ]
    assert ask("find-steps", "action", pattern="^git", checkpoint="tuned") == [("git status",)]


def test_quarantined_tasks_are_those_still_out(ask):
    assert ask("quarantined-tasks", "task_id quarantined_by check_name reason") == [
        ("sick", "gate", "a_check", "It is bad."),
        ("unfair", "hardening", None, "Flaky."),
    ]


def test_the_mix_is_of_admitted_tasks(ask):
    assert ask("pool-mix") == [
        ("lib", "one_site", "train", 4, 4 / 5, 1, 2),
        ("other", "one_site", "held_out", 1, 1 / 5, 0, 6),
    ]


def test_recent_runs_come_newest_first(ask):
    assert ask("recent-runs", "name state new_tasks gate_passed problems") == [
        ("second", "running", None, None, []),
        ("first", "failed", 7, False, ["The gate."]),
    ]
    assert ask("recent-runs", "name", limit="1") == [("second",)]


def test_a_mistyped_checkpoint_does_not_pass_for_no_regressions(ask):
    with pytest.raises(BadInput, match="Did you mean 'base'"):
        ask("regressions", before="bsae")


@pytest.mark.system
def test_each_runs_in_plain_duckdb_on_the_public_views_alone(workspace):
    plain = duckdb.connect()
    for name, text in named_queries().items():
        assert question_of(text).endswith("?") and name not in descriptions()
        declared = parameters_of(text)
        assert declared.keys() == plain.extract_statements(text)[0].named_parameters
        for view in descriptions().keys() & set(re.findall(r"(?:from|join) (\w+)", text)):
            if (view,) not in plain.sql("show tables").fetchall():
                plain.register(view, workspace.sql(view))
        for parameter in declared.values():
            default = parameter.default or "'git'"
            plain.execute(f'set variable "{parameter.name}" = {default}')
        needed = {key: "git" for key, parameter in declared.items() if not parameter.default}
        found = plain.execute(text).fetchall()
        assert found and found == workspace.sql(name, **needed).rows(), name
