import shutil
from dataclasses import replace

import planted_rows as p
import pytest
from helpers import context_of

from taskmill.api import Workspace
from taskmill.warehouse import materialised, materialising
from taskmill.warehouse import records as r
from taskmill.warehouse.compaction import merge_parts
from taskmill.warehouse.generations import current
from taskmill.warehouse.materialised import VIEWS
from taskmill.warehouse.named_queries import named_queries
from taskmill.warehouse.query import connect, connect_for_named

EVERY = " ".join(VIEWS)
OF_VERDICTS = {"graded_rollouts", "flipped_verdicts", "failing_constraints"}


@pytest.fixture
def workspace(once, tmp_path, monkeypatch):
    def make(root):
        shutil.copytree(once("planted", p.planted).root, root, symlinks=True)
        Workspace(root).compact()

    monkeypatch.setattr(materialised, "_LARGE_BYTES", 0)
    shutil.copytree(once("materialised", make).root, tmp_path / "workspace", symlinks=True)
    (tmp_path / "workspace/warehouse.duckdb").unlink()  # renewing it would take a second
    return Workspace(tmp_path / "workspace")


def layout_of(workspace):
    return context_of(workspace).layout


def files(workspace):
    found = current(layout_of(workspace)).parent.glob("materialised/*")
    return {file.name: file for file in found}


def read_from_files(connection):
    query = "select view_name from duckdb_views where contains(sql, '/materialised/')"
    return {name for (name,) in connection.execute(query).fetchall()}


def contents(connection, views):
    found = {view: connection.sql(f"from ({VIEWS[view]}) order by all") for view in views}
    return {view: (rows.columns, str(rows.types), rows.fetchall()) for view, rows in found.items()}


def kept_and_right(workspace):
    """The views that are read from files. Those must give what the joins give."""
    with connect_for_named(layout_of(workspace), EVERY) as ours:
        kept = read_from_files(ours)
        with connect(layout_of(workspace), " ".join(kept)) as joining:
            assert contents(ours, kept) == contents(joining, kept)
    return kept


def test_a_moved_workspace_answers_from_the_files_as_from_the_joins(workspace, once, monkeypatch):
    assert kept_and_right(workspace) == set(VIEWS)
    given = {name: {"pattern": "git"} if name == "find-steps" else {} for name in named_queries()}
    answers = {name: workspace.sql(name, **given[name]).rows() for name in given}
    monkeypatch.undo()
    plain = once("planted", p.planted)
    assert not files(plain)
    assert answers == {name: plain.sql(name, **given[name]).rows() for name in given}


STATE = {"task_id": "hacked", "sequence": 9, "status": "admitted", "reason": ""}
CHANGES = {
    "verdict": [p.verdict("side/hacked/odd/0", "pass", version=2, attempt=2)],
    "version": [
        p.verifier("hacked", 3, ancestors=(1, 2)),
        r.TaskEvent(**STATE, verifier_version=3),
    ],
    "rollback": [r.TaskEvent(**STATE, verifier_version=1)],
    "dismissal": [replace(p.review("undecided side/hacked/odd/2", "dismissed"), sequence=2)],
}


@pytest.mark.parametrize(
    ("change", "rate"),
    [("verdict", 4 / 7), ("version", 0), ("rollback", 4 / 7), ("dismissal", 4 / 7)],
)
def test_what_is_stored_after_a_compaction_shows_at_once(workspace, change, rate):
    assert workspace.sql("solve-rates", checkpoint="side")["solve_rate"].item() == 3 / 7
    context_of(workspace).store.append(CHANGES[change])
    assert workspace.sql("solve-rates", checkpoint="side")["solve_rate"].item() == rate
    assert {"tool_use"} <= kept_and_right(workspace) <= VIEWS.keys() - {"graded_rollouts"}


def test_only_the_views_whose_tables_changed_are_worked_out_again(workspace):
    layout, before = layout_of(workspace), files(workspace)
    context_of(workspace).store.append([p.verdict("base/hard/low/1", "pass", attempt=2)])
    assert merge_parts(layout).keys() == {"verdicts"}
    materialising.materialise(layout)
    after = files(workspace)
    new = {n for n, file in after.items() if n not in before or not file.samefile(before[n])}
    assert {name.partition("-")[0] for name in new} == OF_VERDICTS
    assert kept_and_right(workspace) == set(VIEWS)


def test_a_stale_file_stays_until_its_reader_has_gone(workspace):
    layout = layout_of(workspace)
    reader = connect_for_named(layout, "tool_use")
    context_of(workspace).store.append([p.step("base/easy/low/1", 1, "bash", "ls")])
    materialising.materialise(layout)
    assert reader.execute("select sum(uses) from tool_use").fetchall() == [(5,)]
    assert workspace.sql("tool-use")["uses"].sum() == 6
    del reader
    materialising.materialise(layout)
    assert len(files(workspace)) == len(VIEWS)


def test_a_file_that_is_cut_short_is_passed_over_and_then_made_again(workspace):
    (file,) = (file for name, file in files(workspace).items() if name.startswith("tool_use"))
    file.write_bytes(file.read_bytes()[:100])
    assert workspace.sql("tool-use")["uses"].sum() == 5
    materialising.materialise(layout_of(workspace))
    assert read_from_files(connect_for_named(layout_of(workspace), "tool_use")) == {"tool_use"}


def test_no_file_outlasts_a_purge(workspace):
    assert "other" in workspace.sql("pool-mix")["repo_id"] and files(workspace)
    workspace.purge("other", yes=True)
    assert not list(workspace.root.glob("generations/*/materialised/*"))
    assert "other" not in workspace.sql("pool-mix")["repo_id"]
