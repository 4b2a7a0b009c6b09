"""Overlays in a workspace: their witnesses, their rollouts and the views on them."""

import json
import re
import sys
from dataclasses import replace

import pytest
from helpers import (
    CHECKOUT,
    context_of,
    copy_of,
    parts,
    patch_with,
    problem_of,
    rows,
    saved,
    solved,
    taskmill,
    value,
)
from model_server import ModelServer, Say, script
from reports import words_of
from submissions import constraint

from taskmill.api import BadInput, Workspace
from taskmill.api.lineage import promotions
from taskmill.api.unasked import measured_worth
from taskmill.environments.git import make_patch
from taskmill.environments.trees import File
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.verifiers.overlays.presenting import AGENTS_FILE
from taskmill.warehouse.records import Overlay, Witness

GRADE = "kind = 'implement' and function = 'grade'"


@pytest.fixture
def problem(grown):
    return problem_of(grown, GRADE)


@pytest.fixture
def workspace(grown, tmp_path):
    return copy_of(grown, tmp_path / "workspace")


def place(workspace, problem, *constraints, name="ab", **texts):
    """Stores an overlay, which grading then proves."""
    made = Overlay(overlay_id=name, task_id=problem.task.task_id, constraints=constraints, **texts)
    context_of(workspace).store.append([made])
    workspace.grade_rollouts()


def record(problem, patch=None, **more):
    patch = problem.task.reference_patch if patch is None else patch
    given = {"submission": {"patch": patch.decode()}, "effort": "low"}
    return {"format": "taskmill", "task": problem.task.task_id, **given, **more}


def results(workspace):
    return rows(workspace, "select position, outcome from constraint_results order by all")


def test_every_overlay_has_a_witness_that_is_no_rollout(sampled, tmp_path):
    assert rows(sampled, "select status, count(*) from overlays group by all") == [("admitted", 10)]
    last = "select distinct steps[-1].tool, 'edit' in [s.tool for s in steps] from witnesses"
    assert rows(sampled, last) == [("finish", True)]
    assert rows(sampled, "select distinct checkpoint from rollouts") == [("search",)]
    shown = "select distinct patch_only from overlays semi join rollouts using (overlay_id)"
    assert rows(sampled, shown) == [(True,)]


def test_a_model_that_does_as_the_witness_did_succeeds_and_one_that_is_idle_does_not(
    workspace, problem, bwrap
):
    later = {"text": "Begin with `Result:`.", "replaces": "Begin with `TL;DR:`."}
    place(
        workspace,
        problem,
        constraint("message_opening", {"opening": "Result:"}, **later),
        constraint("regression_test", placement="agents_file"),
        constraint("conventional_commits", {"type": "feat"}, placement="system"),
        constraint("failing_test_first"),
        constraint("report_test_counts"),
        instructions="Mind the rules.",
        system="Commit as we do.",
        agents_file="Add a test.\n",
        later_message=later["text"],
    )
    (witness,) = context_of(workspace).store.read(Witness)
    replies = [Say(calls=((step.tool, step.arguments),)) for step in witness.steps]
    for name, answer in (("apt", script(*replies)), ("idle", script(replies[-1]))):
        with ModelServer(answer) as server:
            workspace.add_checkpoint(name, endpoint=server.url, model="m", efforts=["high"])
            workspace.rollout(name, tasks=[problem.task.task_id], group_size=1)
    found = (
        "select checkpoint, constraints_met, success from graded_rollouts where overlay_id = 'ab'"
    )
    assert rows(workspace, f"{found} order by 1") == [("apt", True, True), ("idle", False, False)]
    talks = (
        "select messages from transcripts join rollouts using (rollout_id) where overlay_id = 'ab'"
    )
    said = [m["content"] for m in json.loads(value(workspace, f"{talks} and checkpoint = 'apt'"))]
    assert said[0].endswith("Commit as we do.") and said[1].endswith("Mind the rules.")
    assert said[3:5] == ["1\tAdd a test.", later["text"]]
    assert rows(
        workspace, "select size, compliance from compliance_by_size order by checkpoint"
    ) == [(5, 1), (5, 0)]


def test_a_repeated_kind_keeps_both_results_and_the_views_count_them(workspace, problem, tmp_path):
    place(workspace, problem, *(constraint("max_files", {"limit": n}) for n in (1, 3)))
    untidy = patch_with(problem, solved(problem), {"notes.txt": b"Tried.\n"})
    attempts = [record(problem, patch, overlay="ab") for patch in (None, untidy, b"")]
    workspace.import_rollouts(
        saved(tmp_path / "r.jsonl", *attempts, record(problem)), checkpoint="c"
    )
    assert results(workspace) == [(0, "fail"), *[(0, "pass")] * 2, *[(1, "pass")] * 3]
    kinds = "select results, compliance, compliance_when_passing from compliance_by_kind"
    assert rows(workspace, kinds) == [(6, pytest.approx(5 / 6), 3 / 4)]
    whole = "select compliance, compliance_when_passing, solve_rate from compliance_by_checkpoint"
    assert rows(workspace, whole) == [pytest.approx((2 / 3, 1 / 2, 1 / 3))]
    effect = "select tasks, solve_rate_without, pass_rate_with, change from overlay_effect"
    assert rows(workspace, effect) == [pytest.approx((1, 1, 2 / 3, -2 / 3))]
    page = words_of(workspace)
    assert all(text in page for text in ("max_files", "by number of constraints", "-67"))


def test_a_solution_without_its_trajectory_is_no_success(workspace, problem, tmp_path):
    place(workspace, problem, constraint("no_installs"), constraint("no_todo"))
    workspace.import_rollouts(
        saved(tmp_path / "r.jsonl", record(problem, overlay="ab")), checkpoint="c"
    )
    assert rows(workspace, "select outcome, success from graded_rollouts") == [("pass", None)]
    idle = saved(tmp_path / "r.jsonl", record(problem, b"", overlay="a"))
    workspace.import_rollouts(idle, checkpoint="c")
    rates = "select rollouts, unchecked, pass_rate from compliance_by_checkpoint"
    assert rows(workspace, rates) == [(0, 2, None)]
    before = parts(workspace)
    workspace.grade_rollouts()
    assert (results(workspace), parts(workspace)) == (
        [(0, "error")] * 2 + [(1, "pass")] * 2,
        before,
    )


def test_grade_takes_a_trajectory_and_prints_each_result(workspace, problem, tmp_path):
    place(workspace, problem, constraint("no_installs"), constraint("no_todo"))
    (workspace.root / "taskmill.toml").write_text("[sandbox]\nallow_unisolated_code = true\n")

    def grade(*commands):
        steps = [{"tool": "shell", "arguments": {"command": text}} for text in commands]
        path = saved(tmp_path / "r.json", record(problem, steps=steps, overlay="ab"))
        given = ("--trajectory", path, "-w", workspace.root)
        done = taskmill("grade", problem.task.task_id, *given)
        return done.returncode, re.findall(r"(?m)^(\w+) \((?:no_|step)", done.stdout)

    assert grade("ls") == (0, ["pass", "pass"])
    assert grade("pip install six") == (1, ["fail", "pass"])
    assert grade() == (2, ["error", "pass"])
    bad = {"holds no trajectory": [], "holds 2 rollouts": [record(problem)] * 2}
    for why, attempts in (bad | {"met a fault": [record(problem, error="It died.")]}).items():
        with pytest.raises(BadInput, match=why):
            workspace.grade(problem.task.task_id, trajectory=saved(tmp_path / "r.json", *attempts))
    hunt = record(
        problem, steps=[{"tool": "shell", "arguments": {"command": "pip download tally"}}]
    )
    found = workspace.grade(problem.task.task_id, trajectory=saved(tmp_path / "r.json", hunt))
    assert (found.grade.outcome, len(found.cheating_steps), found.success) == ("pass", 1, False)


def test_the_agents_file_is_in_the_tree_and_an_edit_of_it_is_seen(workspace, problem, tmp_path):
    rule = constraint("max_files", {"limit": 1}, placement="agents_file")
    place(workspace, problem, rule, agents_file="One file.\n", system="Be brief.")
    shown = workspace.checkout(problem.task.task_id, tmp_path / "tree", overlay="ab")
    assert ((shown.folder / AGENTS_FILE).read_text(), shown.system) == ("One file.\n", "Be brief.")
    header = "diff --git a/AGENTS.md b/AGENTS.md\n--- a/AGENTS.md\n+++ b/AGENTS.md\n"
    edited = f"{header}@@ -1 +1 @@\n-One file.\n+Any.\n".encode() + problem.task.reference_patch
    as_new = patch_with(problem, solved(problem), {AGENTS_FILE: b"One file.\n"})
    found = [workspace.grade(shown.task_id, patch, overlay="ab") for patch in (edited, as_new)]
    assert [(each.grade.outcome, each.success) for each in found] == [
        ("pass", False),
        ("pass", True),
    ]


def test_an_imported_prompt_finds_its_overlay_unless_that_is_in_doubt(workspace, problem, tmp_path):
    texts = {
        "a1": "Rule one.",
        "a2": "Rule one. Rule two.",
        "b1": "See the file.",
        "b2": "See the file.",
    }
    store, shared = context_of(workspace).store, {"task_id": problem.task.task_id}
    shared["constraints"] = (constraint("no_todo"),)
    store.append(
        Overlay(overlay_id=n, instructions=t, **shared) for n, t in (texts | {"c": None}).items()
    )
    prompts = ("Fix it.", "Rule one.", "Rule one. Rule two.", "See the file.")
    attempts = [record(problem, b"", prompt=text, group=str(n)) for n, text in enumerate(prompts)]
    workspace.import_rollouts(saved(tmp_path / "r.jsonl", *attempts), checkpoint="c")
    found = rows(workspace, "select overlay_id, waiting is null from rollouts order by group_name")
    assert found == [(None, True), ("a1", True), ("a2", True), (None, False)]


def test_an_overlay_is_found_in_a_system_prompt_or_can_be_named_later(workspace, problem, tmp_path):
    place(workspace, problem, constraint("no_todo"), system="No TODO, please.")
    talk = [
        {"role": "system", "content": "Work.\nNo TODO, please."},
        {"role": "user", "content": "Go."},
    ]
    path = saved(tmp_path / "r.jsonl", record(problem, b"", messages=talk), record(problem, b""))
    for named, wanted in ((None, ["ab", None]), ("ab", ["ab", "ab"])):
        workspace.import_rollouts(path, checkpoint="c", overlay=named)
        assert (
            value(workspace, "select list(overlay_id order by overlay_id) from rollouts").to_list()
            == wanted
        )


def test_a_witness_is_made_again_under_each_verifier_and_may_be_lost(workspace, problem):
    """The second version also runs a test that holds the library's docstrings still."""
    context, first = context_of(workspace), problem.verifier
    place(workspace, problem, constraint("docstring_sections", {"sections": ["Notes:"]}))
    place(workspace, problem, constraint("no_todo"), name="cd")
    path = problem.required[0].path
    pin = b"\nfrom tally.numbers import grade\nassert 'Notes' not in grade.__doc__\n"
    tree = problem.bench.tree
    stricter = make_patch(tree, {**tree, path: File(tree[path].data + pin)})
    second = replace(
        first, verifier_version=2, parent_version=1, ancestors=(1,), test_patch=stricter
    )
    context.store.append([second, *promotions(context, [second])])

    def statuses():
        return [
            status
            for (status,) in rows(workspace, "select status from overlays order by overlay_id")
        ]

    assert statuses() == ["unverified", "unverified"]
    workspace.grade_rollouts()
    assert statuses() == ["quarantined", "admitted"]
    assert "tests do not pass" in workspace.show("ab")["status_reason"]
    assert workspace.export("hf").rows["overlays"] == 1
    workspace.rollback(first.task_id)
    assert (statuses(), value(workspace, "select count(*) from witnesses")) == (["admitted"] * 2, 4)


def test_a_held_out_kind_and_its_rollouts_never_reach_an_export(sampled, tmp_path):
    query = "select kinds[1] from overlays semi join rollouts using (overlay_id) order by 1 limit 1"
    held = value(sampled, query)
    workspace = copy_of(sampled, tmp_path / "workspace", overlays={"held_out": [held]})
    workspace.validate()
    folder = Workspace(workspace.root).export("hf", keep_failed_groups=True).folder
    barred = f"select overlay_id from overlays where '{held}' in kinds"
    for table in ("overlays", "rollouts"):
        exported = f"select count(*) > 0, count(*) filter (overlay_id in ({barred}))"
        assert rows(workspace, f"{exported} from '{folder}/{table}.parquet'") == [(True, 0)]


def test_unasked_compliance_comes_from_solved_rollouts_without_an_overlay(
    workspace, problem, tmp_path
):
    noted = patch_with(problem, solved(problem), {"notes.txt": b"TODO\n"})
    idle = patch_with(problem, problem.start, {"notes.txt": b"TODO\n"})
    attempts = [record(problem, patch) for patch in (None, None, None, noted, idle)]
    workspace.import_rollouts(saved(tmp_path / "r.jsonl", *attempts), checkpoint="c")
    assert workspace.overlay(to=0).new == 0
    found = {
        k: rest
        for k, *rest in rows(
            workspace, "select kind, rollouts, met_unasked from unasked_compliance"
        )
    }
    assert (found["no_todo"], found["marker_comment"], found["no_global"]) == (
        [4, 0.75],
        [4, 0],
        [4, 1],
    )
    assert "no_installs" not in found
    worth, kinds = measured_worth(context_of(workspace)), load_kinds()
    assert (
        worth.of(kinds["marker_comment"])
        > worth.of(kinds["no_todo"])
        > worth.of(kinds["no_global"])
    )
    before = parts(workspace)
    workspace.overlay(to=0)
    assert parts(workspace) == before


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The example from the docs."""
    code = re.search(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/overlays.md").read_text())[1]
    (tmp_path / "house_rules.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("house_rules", None)
    load_kinds.cache_clear()


def test_a_users_kind_is_laid_and_checked_again_when_its_version_rises(grown, plugin):
    workspace = copy_of(
        grown,
        plugin / "workspace",
        overlays={"plugins": ["house_rules"], "conditional": 0, "replaced": 0},
    )
    assert workspace.overlay(to=1, kinds=["owner_line"]).sizes == {1: 1}
    ((task_id, overlay_id, patch),) = rows(
        workspace, "select task_id, overlay_id, witness_patch from overlays"
    )
    attempt = {
        "format": "taskmill",
        "task": task_id,
        "overlay": overlay_id,
        "submission": {"patch": patch},
    }
    workspace.import_rollouts(saved(plugin / "r.jsonl", attempt), checkpoint="c")
    Workspace(workspace.root).grade_rollouts()  # without the plugin, nothing is lost
    assert (results(workspace), value(workspace, "select status from overlays")) == (
        [(0, "pass")],
        "admitted",
    )

    def stricter(evidence, team):
        yield "No longer enough."

    module = sys.modules["house_rules"]
    module.owner_line = replace(module.owner_line, check=stricter, version=2)
    load_kinds.cache_clear()
    assert workspace.export("hf").rows["overlays"] == 0
    assert (results(workspace), value(workspace, "select status from overlays")) == (
        [(0, "fail")],
        "quarantined",
    )


@pytest.mark.parametrize("place", ["evidence.code", "plan.code_paths", '["core", "platform"]'])
def test_a_mistake_in_a_users_kind_is_named(grown, plugin, place):
    path, slip = (
        plugin / "house_rules.py",
        "lambda facts: facts.nope" if "[" in place else f"{place}.nope",
    )
    path.write_text(path.read_text().replace(place, slip))
    workspace = copy_of(grown, plugin / "workspace", overlays={"plugins": ["house_rules"]})
    with pytest.raises(BadInput, match=r"owner_line .*AttributeError"):
        workspace.overlay(to=1, kinds=["owner_line"])


def test_an_installed_package_adds_kinds_by_its_entry_point(plugin):
    info = plugin / "house-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: house\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[taskmill.constraints]\nx = house_rules:owner_line\n")
    printed = taskmill("overlay", "--list", cwd=plugin, PYTHONPATH=str(plugin)).stdout
    assert "  owner_line: End every non-test Python file" in printed
    assert all(f"  {name}: " in printed for name in load_kinds())


@pytest.mark.parametrize(
    ("overlays", "why"),
    [
        ({"plugins": ["no.such.module"]}, "cannot be loaded"),
        ({"plugins": ["json"]}, "holds no kind"),
        ({"kinds": ["no_todos"]}, "no_todo"),
        ({"held_out": ["tests"]}, "is a family"),
        ({"kinds": ["no_commits"], "patch_only": 1}, "A patch cannot show"),
        ({"kinds": ["no_todo"], "families": {"docs": 0}}, "no weight"),
    ],
)
def test_a_wrong_name_is_refused(grown, tmp_path, overlays, why):
    with pytest.raises(BadInput, match=why):
        copy_of(grown, tmp_path / "workspace", overlays=overlays).overlay()


def test_a_target_that_no_task_can_meet_is_reported(workspace):
    result = workspace.overlay(to=2, kinds=["delete_file"])
    assert (result.reached, result.new, list(result.discarded)) == (False, 0, ["no_fit"])


def test_a_function_task_gets_rules_in_its_statement_only(adders, tmp_path):
    workspace = copy_of(adders, tmp_path / "workspace")
    assert workspace.overlay(to=5).reached
    found = """select distinct placement, patch_only
        from overlay_constraints join overlays using (overlay_id)"""
    assert rows(workspace, found) == [("statement", True)]
