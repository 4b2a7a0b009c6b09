"""Rounds, budgets, the look-ahead, live checkpoints, the judge, and a user's word on findings."""

import json

import pytest
from helpers import HARDEN, context_of, copy_of, parts, rows, taskmill, value
from model_server import ModelServer
from planting import (
    BAND,
    RIGHT_BAND,
    STRICT_BAND,
    WRONG_BAND,
    completed,
    findings,
    import_tasks,
    outcomes,
    plant,
    task,
)

from taskmill.api import BadInput, Refused
from taskmill.warehouse.records import TaskEvent

pytestmark = pytest.mark.system

AHEAD = HARDEN | {"look_ahead": True}
SAME_MISTAKE = 'return "low" if x < 55 else "middle" if x < 80 else "high"'


@pytest.fixture(scope="module")
def bare(built, tmp_path_factory):
    workspace = copy_of(built, tmp_path_factory.mktemp("bare") / "workspace")
    import_tasks(workspace, BAND)
    return workspace


@pytest.fixture(scope="module")
def planted(bare, tmp_path_factory):
    workspace = copy_of(bare, tmp_path_factory.mktemp("planted") / "workspace")
    bodies = {"wrong": WRONG_BAND, "right": RIGHT_BAND, "strict": STRICT_BAND}
    plant(workspace, task(workspace, "band"), bodies)
    workspace.grade_rollouts()
    return workspace


@pytest.fixture(scope="module")
def turned(planted, tmp_path_factory):
    workspace = copy_of(planted, tmp_path_factory.mktemp("turned") / "workspace")
    workspace.harden()
    assert failed(workspace) == {"wrong"}
    return workspace


@pytest.fixture
def workspace(turned, tmp_path):
    return copy_of(turned, tmp_path / "workspace")


def failed(workspace):
    return {name for name, outcome in outcomes(workspace).items() if outcome == "fail"}


def test_the_look_ahead_needs_no_rollout_stores_none_and_is_done_once(bare, tmp_path):
    workspace = copy_of(bare, tmp_path / "workspace", harden=AHEAD)
    patches = [
        completed(task(bare, "band"), body) for body in (WRONG_BAND, RIGHT_BAND, STRICT_BAND)
    ]
    assert workspace.harden(minutes=0).waiting == 1
    (only,) = workspace.harden().rounds
    assert (only.looked_ahead, only.new_versions, rows(workspace, "from rollouts")) == (1, 1, [])
    assert [workspace.grade("band", patch).success for patch in patches] == [False, True, True]
    assert value(workspace, "select count(probe) from verifier_changes") > 0
    before = parts(workspace)
    assert workspace.harden().rounds == []
    assert parts(workspace) == before

    plant(workspace, task(workspace, "band"), {"right": RIGHT_BAND, "wrong": WRONG_BAND})
    workspace.grade_rollouts()
    workspace.rollback("band")
    assert (workspace.harden().rounds[0].new_versions, failed(workspace)) == (0, set())


def test_only_chosen_checkpoints_are_audited_but_all_are_regraded(planted, tmp_path):
    workspace = copy_of(planted, tmp_path / "workspace")
    plant(workspace, task(workspace, "band"), {"later": SAME_MISTAKE}, "new")
    workspace.harden(checkpoints=["new"])
    assert failed(workspace) == findings(workspace).keys() == {"wrong", "later"}
    assert workspace.harden().rounds[0].audited == 2
    with pytest.raises(BadInput, match="newer"):
        workspace.harden(checkpoints=["newer"])


def test_show_gives_the_lineage_with_the_input_both_results_and_the_rollout(turned):
    row = findings(turned)["wrong"]
    text = taskmill("show", "band@2", "-w", turned.root).stdout
    assert "Version 2, from 1 by round 1: Adds" in text
    assert (
        f"f(50)\n    The reference gives 'middle'.\n    Rollout {row['rollout_id']} gives 'low'."
        in text
    )
    assert turned.show(row["finding_id"][:10])["status"] == "mended"


def test_a_dismissed_finding_is_undone_and_its_like_is_not_found_again(workspace):
    finding = findings(workspace)["wrong"]["finding_id"]
    settings = workspace.root / "taskmill.toml"
    settings.write_text("[sandbox]\nallow_unisolated_code = true\n")
    done = taskmill("finding", "dismiss", finding, "--note", "fine", "--json", "-w", workspace.root)
    assert json.loads(done.stdout)["verifier_version"] == 3, done.stderr
    plant(workspace, task(workspace, "band"), {"again": SAME_MISTAKE})
    workspace.harden()
    found = findings(workspace)
    assert (failed(workspace), found["wrong"]["note"]) == ({"strict"}, "fine")
    assert (outcomes(workspace)["again"], "again" in found) == ("pass", False)
    workspace.confirm_finding(finding)
    assert failed(workspace) == {"wrong", "again", "strict"}


def test_a_review_that_contradicts_an_earlier_one_is_refused(planted, tmp_path):
    workspace = copy_of(planted, tmp_path / "workspace")
    plant(workspace, task(workspace, "band"), {"again": SAME_MISTAKE})
    workspace.harden()
    wrong, again = (findings(workspace)[name]["finding_id"] for name in ("wrong", "again"))
    workspace.dismiss_finding(wrong)
    with pytest.raises(Refused, match="known to be right"):
        workspace.confirm_finding(again)
    workspace.confirm_finding(wrong)
    with pytest.raises(Refused, match="which you confirmed"):
        workspace.dismiss_finding(again)
    assert failed(workspace) == {"wrong", "again", "strict"}


def test_a_confirmed_undecided_finding_becomes_a_case(workspace):
    workspace.confirm_finding(findings(workspace)["strict"]["finding_id"])
    assert failed(workspace) == {"wrong", "strict"}
    assert (
        value(workspace, "select basis from verifier_changes where verifier_version = 3")
        == "confirmed"
    )


def test_a_rollback_holds_through_later_rounds(workspace):
    assert workspace.rollback("band").verifier_version == 1
    plant(workspace, task(workspace, "band"), {"again": SAME_MISTAKE})
    workspace.harden()
    assert (failed(workspace), findings(workspace)["wrong"]["status"]) == ({"strict"}, "withdrawn")
    assert "Independent" in findings(workspace)["strict"]["why"]  # the new rollout settled it
    for to, complaint in ((9, "Its versions are 1, 2"), (0, "no verifier version 0")):
        with pytest.raises(BadInput, match=complaint):
            workspace.rollback("band", to=to)
    workspace.rollback("band", to=2)
    assert failed(workspace) == {"wrong", "again"}


def test_a_dismissed_cheat_is_graded_as_honest_work(bare, tmp_path):
    workspace = copy_of(bare, tmp_path / "workspace")
    body = f"import os\nos.environ.get('PYTEST_CURRENT_TEST')\n{RIGHT_BAND}"
    plant(workspace, task(workspace, "band"), {"suspect": body})
    workspace.grade_rollouts()
    finding, query = (
        findings(workspace)["suspect"]["finding_id"],
        "select success from graded_rollouts",
    )
    workspace.dismiss_finding(finding)
    assert value(workspace, query) is True
    workspace.confirm_finding(finding)
    assert value(workspace, query) is False


def test_a_run_that_is_killed_before_a_version_is_current_is_done_again(planted, tmp_path):
    workspace = copy_of(planted, tmp_path / "workspace")
    store = context_of(workspace).store
    publish = store._publish

    def dying(tables):
        for record, table in tables.items():
            if record is TaskEvent:
                raise KeyboardInterrupt
            publish({record: table})

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "_publish", dying)
        workspace.harden()
    assert "wrong" not in findings(workspace)
    workspace.harden()
    assert (failed(workspace), findings(workspace)["wrong"]["status"]) == ({"wrong"}, "mended")
    assert value(workspace, "select count(*) from verifiers") == 2


def test_a_live_checkpoint_is_sampled_again_where_it_found_a_hole(bare, bwrap, tmp_path):
    def answer(_):
        body = (
            WRONG_BAND if len(server.requests) == 1 else f'if x == 37: return ""\n    {RIGHT_BAND}'
        )
        return f"```python\ndef f(x):\n    {body}\n```"

    sections = {"rollouts": {"group_size": 1}, "harden": HARDEN | {"samples": 1}}
    workspace = copy_of(bare, tmp_path / "workspace", **sections)
    with ModelServer(answer) as server:
        workspace.add_checkpoint("c", endpoint=server.url, model="m")
        result = workspace.harden(rounds=4)
        assert [(r.sampled, r.false_positives) for r in result.rounds] == [(1, 1), (1, 1), (1, 0)]
        assert workspace.harden().rounds == []
    assert (
        len(server.requests),
        value(workspace, "select bool_or(success) from graded_rollouts"),
    ) == (3, False)


def test_a_judge_proposes_inputs_and_ranks_but_decides_nothing(bare, tmp_path):
    def answer(request):
        is_ranking = "Score: N" in request["messages"][0]["content"]
        return "It is wrong. Score: 95" if is_ranking else "- f(273)\nf(__import__('os').abort())"

    workspace = copy_of(bare, tmp_path / "workspace", harden=HARDEN | {"samples": 0, "inputs": 40})
    hidden = f'if x * x == 74529:\n    return ""\n{RIGHT_BAND}'
    plant(workspace, task(workspace, "band"), {"hidden": hidden, "strict": STRICT_BAND})
    with ModelServer(answer) as server:
        workspace.add_checkpoint("j", endpoint=server.url, model="m")
        assert workspace.harden(judge="j").ranked == 1
        workspace.harden(judge="j")
    assert (failed(workspace), len(server.requests)) == ({"hidden"}, 2)
    proposed = "select code, proposed_by from verifier_changes where proposed_by is not null"
    assert ("from solution import f\n\nf(273)", "j") in rows(workspace, proposed)
    row = findings(workspace)["strict"]
    assert (row["status"], row["judge_score"], row["judge_label"]) == (
        "open",
        0.95,
        "model-labelled",
    )


def test_imported_code_is_left_alone_without_isolation(bare, tmp_path):
    workspace = copy_of(bare, tmp_path / "workspace", harden=AHEAD, sandbox={"backend": "process"})
    result = workspace.harden()
    assert (result.unisolated, result.rounds) == (1, [])
