import shutil
import subprocess
import sys

import duckdb
import pytest
from planted_rows import planted
from stores import add, compacted_copy, generations, names, opened

from taskmill.api import Workspace
from taskmill.warehouse import database
from taskmill.warehouse.catalogue import OWN, descriptions
from taskmill.warehouse.definitions import public_views

HOLDER = """
import os, sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
os._exit(0)  # as if it had crashed
"""


@pytest.fixture
def workspace(once, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_GRACE_SECONDS", 0)
    add(made := compacted_copy(once, tmp_path / "it's [a] work*space"), "b")
    return made


def holder(workspace, read_only):
    command = [sys.executable, "-c", HOLDER, workspace.root / "warehouse.duckdb", str(read_only)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, query):
    print(query, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


@pytest.mark.system
def test_every_view_has_the_same_rows_after_a_compaction_and_in_the_file(once, tmp_path):
    def contents(connection):
        return {
            view: sorted(
                repr(row) for row in connection.execute(f"select {exact} from {view}").fetchall()
            )
            for view in public_views()
        }

    exact = "columns(*)::varchar"
    root = shutil.copytree(once("planted", planted).root, tmp_path / "copy", symlinks=True)
    workspace = Workspace(root)
    before = contents(workspace.connect().execute("set threads = 1"))
    assert "rollouts" in workspace.compact().tables
    assert contents(opened(workspace).execute("set threads = 1")) == before
    assert before["graded_rollouts"] and before["advantages"]


def test_it_holds_only_views_and_describes_them_from_any_folder(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    connection = opened(workspace)
    assert (names(connection), connection.execute("from duckdb_tables").fetchall()) == ("ab", [])
    own = "where schema_name = 'main' and not internal"
    views = connection.execute(f"select view_name, comment from duckdb_views {own}").fetchall()
    public = [name for name in public_views() if "." not in name]
    assert dict(views) == {name: descriptions()[name][OWN] for name in public}
    query = f"select column_name, comment from duckdb_columns {own} and table_name = 'tasks'"
    columns = dict(connection.execute(query).fetchall())
    assert columns == {
        name: descriptions()["tasks"][name] for name in connection.table("tasks").columns
    }


def test_it_can_be_attached_to_a_users_own_database(workspace):
    path = str(workspace.root / "warehouse.duckdb").replace("'", "''")
    connection = duckdb.connect().execute(f"attach '{path}' as mill (read_only)")
    assert connection.execute("select count(*) from mill.overlays").fetchall() == [(2,)]


@pytest.mark.system
@pytest.mark.parametrize("read_only", [True, False])
def test_a_holder_blocks_nothing_and_sees_new_rows(workspace, read_only):
    count = "select count(*) from stored.overlays"
    with holder(workspace, read_only) as process:
        assert ask(process, count) == "[(2,)]"
        assert workspace.compact().held_generations == 1
        add(workspace, "c")
        assert ask(process, count) == "[(3,)]"
    add(workspace, "")
    assert (len(generations(workspace)), list(workspace.root.glob("*kept*"))) == (1, [])


def test_a_holder_may_be_the_process_that_compacts(workspace):
    with opened(workspace) as connection:
        for new in "cd":  # the second time would tell if the first had dropped its lock
            add(workspace, new)
            workspace.compact()
        assert names(connection) == "abcd"


@pytest.mark.system
@pytest.mark.parametrize("ending", ["select 1", "checkpoint"])
def test_what_a_user_saved_in_it_is_kept_even_if_it_is_only_in_the_log(workspace, caplog, ending):
    with holder(workspace, False) as process:
        ask(process, "create view mine as select count(*) from overlays")
        workspace.compact()
        assert names(opened(workspace)) == "ab"
        ask(process, f"create table notes as select 'kept'; {ending}")
    add(workspace, "c")
    (kept,) = workspace.root.glob("warehouse-kept-*.duckdb")
    assert duckdb.connect(kept).execute("from notes, mine").fetchall() == [("kept", 3)]
    assert (kept.name in caplog.text, len(generations(workspace))) == (True, 1)


def test_a_users_own_file_of_that_name_is_not_lost(workspace):
    (workspace.root / "warehouse.duckdb").unlink()
    with opened(workspace, read_only=False) as connection:
        connection.execute("create table notes as select 'kept'")
        add(workspace, "c")
    add(workspace, "d")
    (kept,) = workspace.root.glob("warehouse-kept-*.duckdb")
    assert duckdb.connect(kept).execute("from notes").fetchall() == [("kept",)]
    assert names(opened(workspace)) == "abcd"


def test_any_write_renews_it_when_the_views_have_changed_and_not_otherwise(workspace, monkeypatch):
    link = workspace.root / "warehouse.duckdb"
    before = link.resolve()
    add(workspace, "c")
    assert link.resolve() == before
    monkeypatch.setattr(
        database, "public_views", lambda: {"fresh": "create view fresh as select 7"}
    )
    monkeypatch.setattr(database, "_version", database._version.__wrapped__)
    add(workspace, "d")
    assert opened(workspace).execute("from fresh").fetchall() == [(7,)]
    assert not before.exists()


def test_a_file_that_cannot_be_renewed_stops_no_write_and_still_works(workspace, caplog):
    (workspace.root / "cache").rename(workspace.root / "away")
    (workspace.root / "cache").touch()
    workspace.compact()
    add(workspace, "c")
    assert (names(opened(workspace)), "could not be renewed" in caplog.text) == ("abc", True)
