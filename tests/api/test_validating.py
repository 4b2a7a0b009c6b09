"""What the gate does with bad rows over time, and users' own expectations."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from defects import Bed
from exported import read
from helpers import PROGRAM, context_of, copy_of, parts, rows, settings, taskmill, value

from taskmill.api import BadInput, Refused, Workspace
from taskmill.api.choosing import Selection, missing_attempts
from taskmill.datasets.quality.rules import RULES
from taskmill.warehouse.records import TaskEvent, Verdict

system = pytest.mark.system
BETWEEN = "ExpectColumnValuesToBeBetween"


@pytest.fixture
def workspace(sampled, tmp_path):
    return copy_of(sampled, tmp_path / "workspace")


def under(workspace, *on, own=(), checks=(), **quality):
    """With only these built-in checks, since each takes its time."""
    chosen = {name: "off" for name in RULES if name not in on} | dict(checks)
    quality |= {"checks": chosen, "expectations": dict(own)}
    return Workspace(workspace.root, settings(quality=quality))


def duplicates(workspace, *names):
    bed = Bed(workspace)
    for name in names:
        bed.task(name, keys=bed.repair.task.keys)
    bed.plant()


def held(workspace):
    return [id for (id,) in rows(workspace, "select distinct id from quarantine order by id")]


def test_a_failed_gate_stays_failed_until_its_quarantine_is_accepted(workspace):
    gated = under(workspace, "no_duplicates", counts_for_days=0)
    duplicates(workspace, *"abcd")
    gate = gated.validate()
    assert (gate.passed, gate.newly_quarantined, gate.pool) == (False, 4, 20)
    assert gate.reasons[0].startswith("4 of 24 tasks are bad, where 3 may be (10%).")
    assert gated.validate() == replace(gate, newly_quarantined=0)
    assert not under(workspace, "no_duplicates", "cost", counts_for_days=0).validate().passed
    gate = gated.validate(accept=True)
    assert (gate.passed, gate.accepted, held(workspace)) == (True, 4, list("abcd"))
    assert gated.validate(accept=True).validation == gate.validation
    assert rows(workspace, "select passed from validations order by validation") == [
        (False,),
        (False,),
        (True,),
    ]


@system
def test_bad_rows_add_up_only_until_they_lapse(workspace):
    duplicates(workspace, "a", "b")
    assert under(workspace, "no_duplicates").validate().passed
    duplicates(workspace, "c", "d")
    assert not under(workspace, "no_duplicates").validate().passed
    assert under(workspace, "no_duplicates", counts_for_days=0).validate().passed
    assert held(workspace) == list("abcd")


def test_a_row_returns_with_its_cause_gone_but_not_from_anothers_quarantine(workspace):
    short = {"statement_length": {"max": 100, "max_bad_share": 1}}
    gate = under(workspace, checks=short).validate()
    assert (gate.passed, gate.quarantined, gate.pool) == (True, 20, 0)
    store, task_id = context_of(workspace).store, held(workspace)[0]
    event = {"task_id": task_id, "verifier_version": 1, "reason": "By chance."}
    store.append([TaskEvent(sequence=1, status="admitted", **event)])  # as a rollback would
    assert value(workspace, "select count(*) from tasks where status = 'admitted'") == 0
    store.append([TaskEvent(sequence=2, status="quarantined", **event)])
    assert under(workspace, "statement_length").validate().released == 19
    assert rows(
        workspace, "select task_id, status_reason from tasks where status <> 'admitted'"
    ) == [(task_id, "By chance.")]


@system
def test_a_weak_verifier_is_out_of_training_and_open_to_hardening(workspace):
    under(workspace, checks={"hardened": {"severity": "error", "max_bad_share": 1}}).validate()
    assert len(held(workspace)) == value(workspace, "select count(*) from stored.hardenable") == 20


@system
def test_a_rollout_returns_once_it_is_graded_again(workspace):
    store, gated = context_of(workspace).store, under(workspace, "no_grading_errors")
    faults = [replace(v, attempt=2, outcome="error") for v in store.read(Verdict)[:3]]
    store.append(faults)
    assert gated.validate().reasons[0].startswith("3 of 90 rollouts are bad, where 2 may be (2%).")
    assert held(workspace) == sorted(verdict.rollout_id for verdict in faults)
    workspace.grade_rollouts()
    gate = gated.validate()
    assert (gate.passed, gate.released, held(workspace)) == (True, 3, [])


@system
def test_what_is_quarantined_later_reaches_no_remake_gym_or_sampling(workspace):
    first = under(workspace).export("hf")
    rollouts = [row for row in read(first.folder, "rollouts") if row["overlay_id"] is None]
    rollout = rollouts[0]
    overlay = next(o for o in read(first.folder, "overlays") if o["task_id"] != rollout["task_id"])
    spared = (rollout["task_id"], overlay["task_id"])
    task_id = next(r["task_id"] for r in rollouts if r["task_id"] not in spared)
    bad = {"task": task_id, "overlay": overlay["overlay_id"], "rollout": rollout["rollout_id"]}
    own = {
        name: {
            "subject": f"{name}s",
            "expectation": "expect_column_values_to_not_be_in_set",
            "arguments": {"column": f"{name}_id", "value_set": [id]},
        }
        for name, id in bad.items()
    }
    gated = under(workspace, own=own)
    again = gated.export(manifest=first.folder)
    assert again.withdrawn == {
        task_id: "the task is quarantined",
        bad["overlay"]: "the overlay is quarantined",
        rollout["group_id"]: "a rollout of the group is quarantined",
    }
    written = str([read(again.folder, table) for table in ("tasks", "overlays", "rollouts")])
    assert [id for id in bad.values() if id in written] == []
    assert (bad["rollout"],) not in rows(workspace, "select rollout_id from advantages")

    overlaid = {"task_id": overlay["task_id"], "overlay_id": bad["overlay"], "effort": "low"}
    with gated.gym() as gym, gated.gym(first.folder) as pinned:
        for start in ({"task_id": task_id, "effort": "low"}, overlaid):
            with pytest.raises(BadInput, match=r"admitted here|is quarantined"):
                gym.grade(**start, patch="")
            assert "now quarantined" in pinned.grade(**start, patch="").reason
    with pytest.raises(BadInput, match="not admitted"):
        gated.rollout("search", tasks=[task_id])
    wanted = missing_attempts(context_of(gated), "next", ["low"], Selection([overlay["task_id"]]))
    assert wanted and bad["overlay"] not in [w.overlay and w.overlay.overlay_id for w in wanted]


def test_a_users_query_still_sees_the_rows_that_it_has_quarantined(workspace):
    query = "select task_id, kind, sites from tasks where status = 'admitted'"
    arguments = {"column": "kind", "value_set": ["repair"]}
    own = {"query": query, "expectation": "ExpectColumnValuesToBeInSet", "arguments": arguments}
    gated = under(workspace, own={"repairs": own}, max_bad_share=0.5)
    gate = gated.validate()
    others = rows(workspace, "select task_id from tasks where kind <> 'repair' order by 1")
    assert [(id,) for id in gate.checks[0].offenders] == others != []
    assert gate.checks[0].offender_reasons[0] == "It does not meet repairs: kind is implement."
    assert gated.validate() == replace(gate, newly_quarantined=0)

    # One that raises is no pass, and lets nothing back in.
    broken = own | {"expectation": BETWEEN, "arguments": {"column": "kind", "min_value": 1}}
    gated = under(workspace, own={"repairs": broken}, max_bad_share=0.5)
    gate, stored = gated.validate(), parts(workspace)
    assert "repairs could not be worked out" in gate.reasons[0]
    assert (gate.passed, gate.checks[0].passed, gate.quarantined) == (False, False, len(others))
    assert (gated.validate(), parts(workspace)) == (gate, stored)


@system
def test_an_expectation_about_a_whole_column_closes_the_gate(workspace):
    arguments = {"column": "cost_usd", "min_value": 100}
    own = {
        "subject": "rollouts",
        "expectation": "ExpectColumnMeanToBeBetween",
        "arguments": arguments,
    }
    with pytest.raises(Refused, match=r"dear does not hold. It saw 0.\d+. .*min_value = 100"):
        under(workspace, own={"dear": own}).export("hf")
    assert held(workspace) == []


@system
@pytest.mark.parametrize(
    "change, message",
    [
        ({"expectation": "ExpectValuesToBeBetween"}, f"expectation: .* nearest are {BETWEEN}"),
        ({"arguments": {"colum": "kind"}}, "arguments: .* Did you mean 'column'"),
        ({"arguments": {"column": "kind"}}, "arguments: .* cannot both be None"),
        ({"arguments": {"column": "knd", "min_value": 1}}, "arguments: .* Did you mean 'kind'"),
        ({"query": "select nope from tasks"}, "query: .*nope"),
        ({"query": "select kind from tasks"}, "query: It needs a column `task_id`"),
        ({"query": "drop view tasks"}, "query: Only queries that read"),
    ],
)
def test_a_mistake_in_a_users_expectation_is_named(workspace, change, message):
    own = {"expectation": BETWEEN, "arguments": {"column": "fail_to_pass", "min_value": 1}}
    with pytest.raises(BadInput, match=f"quality.expectations.mine.{message}"):
        under(workspace, own={"mine": own | change}).validate()
    assert value(workspace, "select count(*) from validations") == 0


@system
def test_the_command_names_the_rows_and_needs_no_second_import(workspace):
    duplicates(workspace, "twin")
    (workspace.root / "taskmill.toml").write_text("[quality]\nmax_bad_share = 0\n")
    assert not Workspace(workspace.root).validate().passed
    command = [sys.executable, "-X", "importtime", PROGRAM, "validate", "-w", workspace.root]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "  twin  It is a near-duplicate of " in done.stdout) == (1, True)
    assert "duckdb" in done.stderr and "great_expectations" not in done.stderr
    result = json.loads(taskmill("validate", "-w", workspace.root, "--json").stdout)
    assert (result["passed"], result["failures"][0]["offenders"]) == (False, ["twin"])
    assert taskmill("validate", "-w", workspace.root, "--recheck", "some").returncode == 2


def test_an_own_expectation_with_no_description_goes_by_its_name():
    own = {"short": {"expectation": BETWEEN}, "b": {"expectation": BETWEEN, "description": "Tidy"}}
    rules = settings(quality={"expectations": own}).quality.rules()
    assert [rule.description for rule in rules if rule.is_custom] == ["short", "Tidy"]
