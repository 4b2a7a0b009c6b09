"""Which rows an export holds, and making it again."""

import json
import re
from dataclasses import replace

import pytest
from exported import files_in, read
from helpers import context_of, copy_of, rows, value

from taskmill.api import BadInput, Refused, Workspace
from taskmill.api.manifests import read_manifest
from taskmill.api.remaking import check_same
from taskmill.cli.exports import describe
from taskmill.datasets.exports.choosing import choose
from taskmill.datasets.exports.plan import planning
from taskmill.warehouse.records import (
    Finding,
    HeldOutKind,
    Overlay,
    Rollout,
    TaskEvent,
    Verdict,
    Verifier,
)

PHASES = [
    {"name": "most", "weight": 4, "kind": {"repair": 1}},
    {"name": "last", "kind": {"implement": 1}, "reserved": True},
]
MIXES = {"late": {"phases": PHASES, "rows": 100}, "typo": {"source": {"taly": 1}}}


@pytest.fixture(scope="module")
def workspace(sampled, tmp_path_factory):
    return copy_of(sampled, tmp_path_factory.mktemp("choices") / "workspace", mixes=MIXES)


@pytest.fixture(scope="module")
def mixed(workspace):
    """Its query reads a file that is gone afterwards, and draws at random."""
    names = workspace.root.with_name("ids.csv")
    names.write_text(
        "id\n" + "".join(f"{n}\n" for (n,) in rows(workspace, "select task_id from tasks"))
    )
    where = f"task_id in (from '{names}') and (kind = 'implement' or random() < 0.99)"
    made = workspace.export("hf", where=where, mix="late", keep_failed_groups=True)
    names.unlink()
    return made


@pytest.fixture(scope="module")
def chosen(workspace, tmp_path_factory):
    context, scratch = context_of(workspace), tmp_path_factory.mktemp("scratch")
    with planning(context.layout, context.store.moment(), scratch, True, True) as connection:

        def ask(where):
            connection.begin()
            try:
                return choose(connection, where)
            finally:
                connection.rollback()

        yield ask


def test_a_mix_gives_each_row_its_phase_and_place_and_reports_the_shares(mixed):
    tasks = read(mixed.folder, "tasks")
    expected = [("most", "repair")] * 80 + [("last", "implement")] * 20
    assert [(row["phase"], row["kind"]) for row in tasks] == expected
    assert [row["position"] for row in tasks] == list(range(100))
    reached = next(found for found in mixed.mix if found.table == "tasks")
    distinct = {(row["task_id"], row["overlay_id"], row["effort"]) for row in tasks}
    assert reached.distinct_rows == len(distinct) < 100
    assert reached.most_repeats == 1 + max(row["repeat"] for row in tasks)
    assert re.search(r"phase last +20.0% +20.0% +20\n", describe(mixed))
    # A group is drawn whole.
    groups = [row["group_id"] for row in read(mixed.folder, "rollouts")]
    assert groups
    assert groups[0::3] == groups[1::3] == groups[2::3]


def test_an_export_is_made_again_byte_for_byte_whatever_has_changed(workspace, mixed, tmp_path):
    changes = {"reward": {"lambda": {"low": 1}, "baseline": "mean"}, "mixes": {}}
    later = copy_of(workspace, tmp_path / "later", **changes, rollouts={"max_patch_bytes": 9999})
    store, task_id = context_of(later).store, read(mixed.folder, "tasks")[-1]["task_id"]
    (verifier,) = store.read(Verifier, task_id=task_id)
    rollout = store.read(Rollout)[0]
    (verdict,) = store.read(Verdict, rollout_id=rollout.rollout_id)
    restated = {"statement": f"{verifier.statement}\nAnd more.", "statement_version": 2}
    store.append(
        [
            replace(verifier, verifier_version=2, parent_version=1, ancestors=(1,), **restated),
            TaskEvent(
                task_id=task_id, sequence=1, status="admitted", verifier_version=2, reason=""
            ),
            replace(rollout, rollout_id="new", cost_usd=9.0),
            replace(verdict, rollout_id="new"),
        ]
    )
    again = later.export(None, tmp_path / "again", manifest=mixed.folder)
    assert (again.identical, files_in(again.folder)) == (True, files_in(mixed.folder))
    assert read_manifest(again.folder).verifiers[task_id] == 1
    now = later.export("verl", tmp_path / "now", where=f"task_id = '{task_id}'", efforts="low")
    assert read_manifest(now.folder).verifiers == {task_id: 2}
    row = read(now.folder, "train")[0]
    assert (row["reward_model"]["ground_truth"], row["extra_info"]["lambda"]) == (task_id, 1)
    assert row["prompt"][1]["content"].endswith("And more.")


def test_what_was_barred_since_never_comes_back(workspace, mixed, tmp_path):
    before = read(mixed.folder, "tasks")
    overlay_id, task_id = next((r["overlay_id"], r["task_id"]) for r in before if r["overlay_id"])
    quarantined, barred = sorted({row["task_id"] for row in before} - {task_id})[:2]
    later = copy_of(workspace, tmp_path / "later", split={"never_train": [barred]})
    store = context_of(later).store
    (overlay,) = store.read(Overlay, overlay_id=overlay_id)
    event = {"sequence": 1, "status": "quarantined", "verifier_version": 1, "reason": ""}
    store.append(
        [TaskEvent(task_id=quarantined, **event), HeldOutKind(kind=overlay.constraints[0].kind)]
    )
    again = later.export("hf", tmp_path / "again", manifest=mixed.folder / "manifest.json")
    assert again.identical is False
    assert again.withdrawn.items() >= {
        (quarantined, "the task is quarantined"),
        (barred, "the task is held out"),
        (overlay_id, "the overlay is held out"),
    }
    assert f"the task is quarantined: {quarantined}" in describe(again)
    for table in ("tasks", "rollouts", "overlays"):
        kept = [
            {**row, "position": 0}
            for row in read(mixed.folder, table)
            if not {row["task_id"], row["overlay_id"]} & again.withdrawn.keys()
        ]
        assert [{**row, "position": 0} for row in read(again.folder, table)] == kept


def test_a_hash_that_differs_is_refused_with_the_likely_cause(mixed):
    made = read_manifest(mixed.folder)
    earlier = replace(made, sha256={**made.sha256, "tasks.parquet": "0"}, taskmill="0.0.1")
    with pytest.raises(Refused, match=r"tasks\.parquet would not .* made with taskmill 0\.0\.1\."):
        check_same(earlier, made)


def test_no_task_row_holds_a_reference_a_hidden_test_or_a_local_path(varied, mixed, tmp_path):
    workspace = copy_of(varied, tmp_path / "workspace")
    folder = workspace.export("hf", tmp_path / "out").folder
    tasks = read(folder, "tasks")
    assert len({row["kind"] for row in tasks}) == 5
    secrets = 0
    for task_id, problem in context_of(workspace).problems({r["task_id"] for r in tasks}).items():
        task, verifier = problem.task, problem.verifier
        visible = b"\n".join(file.data for file in problem.start.values()).decode()
        added = re.findall(r"(?m)^\+(?!\+\+)\s*(\S.{9,})", (task.reference_patch or b"").decode())
        if task.kind in ("implement", "history"):  # the statement gives the wanted interface
            added = [line for line in added if not line.startswith(("def ", "class ", '"""'))]
        hidden = [name.rpartition("::")[2] for name in verifier.fail_to_pass]
        if task.kind == "write-tests":  # there it is the file that the statement asks for
            hidden = []
        unshown = set(verifier.failing_case_ids) - set(verifier.shown_case_ids)
        cases = [problem.baseline.case[name].code for name in unshown]
        unseen = [text for text in (*added, *hidden, *cases) if text not in visible]
        own = [row for row in tasks if row["task_id"] == task_id]
        said = "\n".join(f"{row} {row['prompt'][1]['content']}" for row in own)
        assert [text for text in unseen if text in said] == []
        secrets += len(unseen)
    assert secrets > 20
    assert {row["source"] for row in tasks} == {"postage"}
    for export in (folder, mixed.folder):
        for name in ("manifest.json", "README.md"):
            assert str(tmp_path.parent) not in (export / name).read_text()
    assert f"| `{value(workspace, 'select licence from sources')}` | `postage` |" in (
        (folder / "README.md").read_text()
    )


@pytest.mark.parametrize(
    "where, expected",
    [
        ("kind = 'implement' -- a note", "select task_id from tasks where kind = 'implement'"),
        ("WHERE difficulty <> 'unmeasured';", "select task_id from difficulty where rollouts > 3"),
        ("from overlays", "select task_id || '/' || overlay_id from overlays"),
        ("effort = 'low' and overlay_id is null", "select task_id || '//low' from tasks"),
        ("success and kind = 'repair'", "select rollout_id from graded_rollouts where success"),
        (
            "select group_id from advantages where success",
            "select rollout_id from advantages where not all_failed",
        ),
    ],
)
def test_a_condition_or_a_query_chooses_rows(workspace, chosen, where, expected):
    found = chosen(where)
    assert list(found.rollouts or found.prompts) == sorted(n for (n,) in rows(workspace, expected))


@pytest.mark.parametrize(
    "where, error, says",
    [
        ("knd = 'repair'", BadInput, 'Candidate bindings: "kind"'),
        ("select count(*) from tasks", BadInput, "gives no ids"),
        ("delete from plan.prompts", BadInput, "neither a condition nor a query"),
        ("from tasks; drop view tasks", BadInput, "one SQL statement"),
        (" ", BadInput, "empty"),
        ("kind = 'Repair'", Refused, "gives 0 rows"),
        ("select 'x' as task_id", Refused, "none is of an admitted task"),
    ],
)
def test_bad_sql_is_explained(chosen, where, error, says):
    with pytest.raises(error, match=says):
        chosen(where)


@pytest.mark.parametrize(
    "format, options, says",
    [
        ("parquet", {}, "Unknown export format"),
        (None, {}, "Name a format"),
        ("hf", {"efforts": ["hihg"]}, "Did you mean 'high'?"),
        ("hf", {"checkpoints": ["serch"]}, "Did you mean 'search'?"),
        ("hf", {"mix": "lat"}, "Did you mean 'late'?"),
        ("verl", {"mix": "typo"}, "mixes.typo: Unknown source 'taly'. Did you mean 'tally'?"),
        ("verl", {"max_staleness": 0}, "--max-staleness chooses among rollouts"),
        ("rollouts", {"max_staleness": -1}, "0 or more"),
        ("hf", {"image_prefix": "x"}, "names no images"),
        ("harbor", {"image_prefix": "A b"}, "cannot begin the name of an image"),
        (None, {"manifest": "nowhere.json"}, "Cannot read the manifest"),
    ],
)
def test_a_bad_option_is_explained(workspace, tmp_path, format, options, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        workspace.export(format, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_manifest_takes_no_other_options_and_needs_its_own_workspace(workspace, mixed, built):
    with pytest.raises(BadInput, match="Leave out --effort"):
        workspace.export(manifest=mixed.folder, efforts=["low"])
    with pytest.raises(BadInput, match="workspace that made the export"):
        Workspace(built.root).export(manifest=mixed.folder)
    with pytest.raises(BadInput, match="not the manifest of an export"):
        read_manifest(mixed.folder / "README.md")


def test_a_lambda_that_is_not_a_number_is_refused(mixed, tmp_path):
    text = (mixed.folder / "manifest.json").read_text()
    (tmp_path / "manifest.json").write_text(text.replace('penalty": 20.0', 'penalty": NaN'))
    with pytest.raises(BadInput, match="cost_penalty: Input should be a finite number"):
        read_manifest(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_reads_the_same_however_it_was_saved(mixed, tmp_path, encoding):
    text = json.dumps(json.loads((mixed.folder / "manifest.json").read_text()), indent=1)
    (tmp_path / "copy.json").write_text(text, encoding, newline="\r\n")
    assert read_manifest(tmp_path / "copy.json") == read_manifest(mixed.folder)


def test_a_group_whose_success_turned_out_a_cheat_does_not_come_back(workspace, mixed, tmp_path):
    later = copy_of(workspace, tmp_path / "later")
    row = next(row for row in read(mixed.folder, "rollouts") if row["success"])
    about = {name: row[name] for name in ("rollout_id", "task_id")}
    cheat = Finding(finding_id="f", kind="cheat", verifier_version=None, evidence="{}", **about)
    context_of(later).store.append([cheat])
    again = later.export(None, tmp_path / "again", manifest=mixed.folder)
    assert (again.identical, list(again.withdrawn)) == (False, [row["group_id"]])
    assert row["group_id"] not in {row["group_id"] for row in read(again.folder, "rollouts")}


def test_tasks_that_carry_their_limits_are_made_again_under_other_limits(workspace, tmp_path):
    where = "select min(task_id) as task_id from tasks where status = 'admitted'"
    first = workspace.export("swebench", tmp_path / "first", where=where)
    later = copy_of(workspace, tmp_path / "later", sandbox={"memory_mb": 3000})
    assert later.export(None, tmp_path / "again", manifest=first.folder).identical
