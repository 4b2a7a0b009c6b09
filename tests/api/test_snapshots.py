import json
import shutil
import subprocess
import sys
from dataclasses import replace

import duckdb
import polars as pl
import pytest
from helpers import CHECKOUT, context_of, copy_of, rows, taskmill
from marked import GONE, STAYS, holding, marked, row_of
from planted_rows import group, planted

from taskmill.api import BadInput, Workspace
from taskmill.warehouse import records as r
from taskmill.warehouse import snapshots
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries
from taskmill.warehouse.withholding import listing, sort_of, withheld

SECRET = "zqsecretzq"
# Where the store has something of a reference or a hidden test, told from the records' side.
SECRETS = {
    r.Environment: "base_patch",
    r.BaselineTest: "test_id path doctest detail",
    r.FunctionCoverage: "test_ids",
    r.Case: "test_id code expected",
    r.Task: "start_patch reference_patch reference_text sites operator preconditions",
    r.TaskEvent: "reason",
    r.ParkedTask: "reason reference_patch fail_to_pass pass_to_pass preconditions original",
    r.Rejection: "path function commit detail",
    r.Writing: "prompt reply",
    r.Verifier: "reason fail_to_pass pass_to_pass variants answer assets test_patch",
    r.Witness: "reason patch steps final_message branch commits tree_status",
    r.Rollout: "ruling_reason",
    r.Verdict: "reason failed_tests",
    r.GivenReward: "reason",
    r.Review: "note",
    r.Judgement: "reason",
    r.Recheck: "reason",
    r.QuarantineEvent: "reason",
}


def copied(workspace, folder):
    return Workspace(shutil.copytree(workspace.root, folder, symlinks=True))


def comparable(frame):
    """Without regard to the order of rows, or to the last bits of a sum."""
    frame = frame.with_columns(pl.col(pl.Float64).round(9))
    moments = pl.col(pl.Datetime(time_zone="*")).dt.epoch()
    return frame.columns, sorted(map(repr, frame.with_columns(moments).rows()))


def test_every_column_that_could_hold_a_secret_has_been_thought_about(once):
    with once("planted", planted).connect() as connection:
        found = {v: connection.execute(f"describe {v}").fetchall() for v in descriptions()}
    assert [(v, c) for v in found for c, type, *_ in found[v] if not sort_of(v, c, type)] == []
    listed = {(v, c) for v, own in listing()["views"].items() for cs in own.values() for c in cs}
    assert listed <= {(view, column) for view in found for column, *_ in found[view]}


@pytest.mark.parametrize(
    ("reason", "left"),
    [
        ("All 5 tests and 7 cases pass.", "All 5 tests and 7 cases pass."),
        ("1 of 7 cases fail. In case a, `f()` gives 1.", "1 of 7 cases fail. [withheld]"),
        ("2 of 5 tests do not pass: test_a failed.", "2 of 5 tests do not pass [withheld]"),
        ("Its statement gives the answer, `7`.\nThe gate fails.", "[withheld]"),
        ("0 of 9 tasks fall short. `cost` is 0.5 to 2, and must be at least 0.", ...),
        (None, None),
    ],
)
def test_a_reason_keeps_only_an_opening_that_is_known_to_be_harmless(reason, left):
    query = f"select {withheld('reason', 'VARCHAR', 'reasons')} from (select ?::varchar as reason)"
    assert duckdb.execute(query, [reason]).fetchall() == [(reason if left is ... else left,)]


def test_a_moved_snapshot_answers_as_the_workspace_did_at_one_instant(once, tmp_path, monkeypatch):
    workspace = copied(once("planted", planted), tmp_path / "workspace")
    given = {"find-steps": {"pattern": "git"}, "never-solved": {"min_rollouts": 3}}
    answers = {name: workspace.sql(name, **given.get(name, {})) for name in named_queries()}
    with workspace.connect() as connection:
        views = {name: connection.sql(f"from {name}").pl() for name in descriptions()}

    def interrupted(*arguments, write=snapshots._write_view):
        if arguments[2] == "rollouts":
            context_of(writer := Workspace(workspace.root)).store.append(
                group("base/easy/odd", "P")
            )
            assert writer.compact().tables
        return write(*arguments)

    monkeypatch.setattr(snapshots, "_write_view", interrupted)
    monkeypatch.setattr(snapshots, "_PIECE_BYTES", 1)
    monkeypatch.setattr(snapshots, "_GROUPS_AT_ONCE", 1)
    monkeypatch.setattr("taskmill.warehouse.compaction._GROUP_ROWS", 1)
    monkeypatch.setattr("taskmill.warehouse.query._MEGABYTES", (1, 512))
    made = workspace.export("warehouse", tmp_path / "made", include_answers=True)
    assert rows(workspace, "select format, path, repo_ids from exports") == [
        ("warehouse", str(made.folder), ["lib", "other"])
    ]
    shutil.rmtree(workspace.root)
    moved = made.folder.rename(tmp_path / "it's [moved]")

    (results := tmp_path / "results").mkdir()
    program = CHECKOUT / "tests/support/only_duckdb.py"
    subprocess.run(
        [sys.executable, "-I", program, moved, json.dumps(given)], cwd=results, check=True
    )
    for name, expected in answers.items():
        assert len(expected), name
        for way in ("file", "view"):
            found = pl.read_parquet(results / f"{name}.{way}.parquet")
            assert comparable(found) == comparable(expected), name
    for name, expected in views.items():
        found = pl.read_parquet(moved / f"views/{name}.parquet", glob=False)
        assert comparable(found) == comparable(expected), name
    assert "| `success` | boolean | Whether" in (moved / "COLUMNS.md").read_text()


def test_answers_are_left_out_and_rollouts_are_not(once, tmp_path):
    workspace = copied(once("marked", marked), tmp_path / "workspace")
    new = {"task_id": "t", "rollout_id": "r", "overlay_id": "o", "finding_id": "f", "sequence": 9}
    new |= {"environment_id": "e", "candidate_id": "c", "writing_id": "w", "status": "quarantined"}

    def secret(record, names="", **fields):
        row, telling = row_of(record, "lib"), row_of(record, "lib", text=SECRET)
        fields |= {name: getattr(telling, name) for name in names.split()}
        return replace(row, **{n: v for n, v in new.items() if hasattr(row, n)} | fields)

    amendment = r.Amendment("add_case", *[SECRET] * 5, probe=SECRET)
    verifier = secret(r.Verifier, SECRETS[r.Verifier], amendments=(amendment,))
    context_of(workspace).store.append(
        [
            verifier,
            *(secret(record, names) for record, names in SECRETS.items()),
            secret(r.ParkedTask, SECRETS[r.ParkedTask], task_id="parked"),
            secret(r.Finding, evidence=json.dumps({"reference": SECRET})),
            secret(r.Overlay),
            secret(r.Check, "observed error offender_reasons", validation=1),
            secret(r.Validation, "reasons", validation=2, passed=False),
            secret(r.RunEvent, "problems"),
            secret(r.BadRow, "reason"),
        ]
    )
    done = taskmill("export", "warehouse", "-w", workspace.root)
    assert "References and hidden tests are left out" in done.stdout, done.stderr
    (folder,) = (workspace.root / "exports").iterdir()
    assert holding(folder, SECRET) == []
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        query = "select patch, content from rollouts join messages using (rollout_id)"
        assert set(connection.sql(query).fetchall()) == {(GONE, GONE), (STAYS, STAYS)}
        assert connection.sql("select passed from validations where is_latest").fetchall() == [
            (False,)
        ]
    assert f"exports/{folder.name}" in workspace.purge("lib").files


def test_without_attempts_no_line_of_a_real_reference_is_left(sampled, tmp_path):
    workspace = copy_of(sampled, tmp_path / "workspace")
    folder = workspace.export("warehouse", tmp_path / "made", without_attempts=True).folder
    files = (folder / "views").iterdir()
    everything = "\n".join(str(pl.read_parquet(file).rows()) for file in files)
    added = "unnest(regexp_extract_all(reference_patch, '(?m)^\\+ +(.{20,})', 1))"
    secrets = rows(
        workspace, f"select {added} from tasks union select unnest(fail_to_pass) from tasks"
    )
    assert len(secrets) > 15
    assert [text for (text,) in secrets if text in everything] == []


def test_a_snapshot_that_fails_leaves_nothing_and_wrong_options_are_named(once, tmp_path):
    workspace = copied(once("planted", planted), tmp_path / "workspace")
    for options, words in (
        ({"where": "true", "mix": "m"}, "Leave out --where, --mix"),
        ({"include_answers": True, "without_attempts": True}, "Give one"),
        ({"folder": workspace.root}, "not an empty folder"),
        ({"format": "hf", "include_answers": True}, "only for the warehouse format"),
        ({"format": "warehose"}, "Did you mean 'warehouse'"),
    ):
        with pytest.raises(BadInput, match=words):
            workspace.export(**{"format": "warehouse"} | options)
    min((workspace.root / "tables/cases").iterdir()).write_bytes(b"PAR1")
    done = taskmill("export", "warehouse", "-o", tmp_path / "out/made", "-w", workspace.root)
    assert (done.returncode, "Restore the file from a backup" in done.stderr) == (3, True)
    assert list((tmp_path / "out").iterdir()) == []
