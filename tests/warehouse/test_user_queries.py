import contextlib

import duckdb
import pytest
from planted_rows import planted

from taskmill.api import BadInput

LOGGING = "(storage = 'file', storage_path = 'logs')"


@pytest.fixture(scope="module")
def workspace(once):
    return once("planted", planted)


def files_of(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*.parquet")}


@pytest.mark.parametrize(
    "query",
    [
        "",
        "-- nothing",
        "select 1; select 2",
        "copy tasks to 'out.csv'",
        "drop view tasks",
        "attach 'other.duckdb'",
        "export database 'out'",
        "set schema = 'stored'",
        "pragma enable_profiling",
        "call checkpoint()",
        "with x as (copy tasks to 'out.csv') from x",
        "with x as materialized (/* */ COPY tasks to 'out.csv') from x",
        "with x as (\u00a0copy\u00a0tasks to 'out.csv') from x",
        "with x as (delete from stored.tasks returning *) from x",
        "with x as (truncate stored.tasks) select 1 from tasks",
        "with x as (update stored.tasks set kind = '') select 1",
        "with x as (insert into stored.tasks from stored.tasks) select 1",
        "with x as (copy tasks to 'out.csv') pivot tasks on kind using count(*)",
        "with x as (\u00a0copy\u00a0tasks to 'out.csv') pivot tasks on kind using count(*)",
        "with x as (pivot tasks on kind) delete from stored.tasks",
        "create table made as pivot tasks on kind using count(*)",
        "copy (pivot tasks on kind using count(*)) to 'out.csv'",
        "explain analyze copy tasks to 'out.csv'",
        "explain (analyze) create table made as select 1",
        "explain analyze with x as (copy tasks to 'out.csv') from x",
        f"from enable_logging{LOGGING}",
        f'from system.main."Enable_Logging" /* */ {LOGGING}',
        f"from enable_logging\u200b{LOGGING}",
        f"pivot (from enable_logging\u200b{LOGGING}) on success",
        "select (select count(*) from enable_profiling(save_location = 'profile.json'))",
        "from query('from enable_' || 'logging()')",
        "from json_execute_serialized_sql(json_serialize_sql('select 1'))",
        "select 'select 1'.json_serialize_plan()",
    ],
)
def test_a_query_that_could_write_is_refused(workspace, tmp_path, monkeypatch, query):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=r"Only queries that read|Expected one SQL statement"):
        workspace.sql(query)
    assert list(tmp_path.iterdir()) == []
    assert workspace.sql("select count(*) from stored.tasks where kind = 'repair'").item() == 7


@pytest.mark.parametrize(
    "query, wanted",
    [
        ("-- copy\nselect 'copy (x)' as copy, 2 as update; -- delete", [("copy (x)", 2)]),
        ("select (copy), t.insert from (values (1, 2)) t(copy, insert)", [(1, 2)]),
        ("pivot tasks on status using count(*) group by kind", [("repair", 5, 2)]),
        ("unpivot (select 1 as a, 2 as b) on a, b", [("a", 1), ("b", 2)]),
        ("select max from (summarize select reference_lines from tasks)", [("10",)]),
        ("select column_name from (describe bad_rows) limit 1", [("file",)]),
        ("(from range(2)) order by 1 desc", [(1,), (0,)]),
        ("select count(*) from query_table('tasks')", [(7,)]),
    ],
)
def test_any_query_that_only_reads_is_run(workspace, query, wanted):
    assert workspace.sql(query).rows() == wanted


def test_a_query_can_be_explained_and_a_view_read_by_its_name(workspace):
    assert "Total Time" in workspace.sql("explain analyze from tasks")["explain_value"][0]
    assert len(workspace.sql("Tasks")) == 7


def test_a_users_own_files_can_be_joined(workspace, tmp_path):
    (tmp_path / "mine.csv").write_text("task_id,note\nkept,mine\nabsent,other\n")
    workspace.sql(f"from '{tmp_path}/mine.csv'").write_parquet(tmp_path / "mine.parquet")
    for source in (f"'{tmp_path}/mine.csv'", f"read_parquet('{tmp_path}/mine.parquet')"):
        found = workspace.sql(f"select repo_id, note from tasks join {source} using (task_id)")
        assert found.rows() == [("other", "mine")]
    with pytest.raises(BadInput, match=r"absent\.csv"):
        workspace.sql(f"from '{tmp_path}/absent.csv'")


def test_a_connection_cannot_change_the_store_by_ordinary_statements(workspace):
    before = files_of(workspace)
    with workspace.connect() as connection:
        for statement in ("delete from tasks", "insert into stored.tasks from stored.tasks"):
            with pytest.raises(duckdb.Error):
                connection.execute(statement)
        for statement in ("truncate stored.tasks", "drop schema stored cascade"):
            with contextlib.suppress(duckdb.Error):
                connection.execute(statement)
    assert files_of(workspace) == before
    assert len(workspace.connect().sql("from tasks").pl()) == 7


def test_parameters_are_values_and_never_sql(workspace):
    query = "select task_id from tasks where task_id = $Name or task_id in $others order by 1"
    assert workspace.sql(query, name="' or true --", others=["kept"]).rows() == [("kept",)]
    declared = "-- $query = 'a b': some text\n-- $n = 2: a number\nselect $query, $n + 1"
    assert workspace.sql(declared).rows() == [("a b", 3)]
    assert workspace.sql(declared, query="5", n="5").rows() == [("5", 6)]


@pytest.mark.parametrize(
    "query, parameters, message",
    [
        ("from tasks join rolouts using (task_id)", {}, 'Did you mean "rollouts"'),
        ("from task_state", {}, 'no view "task_state"'),
        ("from attempts", {}, 'no view "attempts"'),
        ("from pg_clas", {}, 'no view "pg_clas"'),
        ("with mine as (select 1) from mien", {}, 'Did you mean "mine"'),
        ("from hacked_tasks", {}, "`taskmill sql hacked-tasks`"),
        ("select taskid from tasks", {}, 'Did you mean "task_id"'),
        ("select t.knd from tasks t", {}, 'Did you mean "kind"'),
        ("from tasks join rollouts using (taskid)", {}, 'Did you mean "task_id"'),
        ("select * exclude (statment) from tasks", {}, 'Did you mean "statement"'),
        ("select kind from tasks group by 1 having knd > ''", {}, 'Did you mean "kind"'),
        ("select totl from (select 1 as total)", {}, 'Did you mean "total"'),
        ("select reward from rollouts", {}, 'have "reward" are advantages, given_rewards'),
        ("select lambda from advantages", {}, "double quotes"),
        ("select cont(*) from tasks", {}, 'Did you mean "count"'),
        ("from sqlite_scan('mine.db', 'a')", {}, "Extensions are not loaded"),
        ("select kind::int from tasks", {}, "Could not convert"),
        ("select '\udcff'", {}, "not UTF-8"),
        ("hacked_task", {}, 'Did you mean "hacked-tasks"'),
        ("never-solved", {"min_rolouts": 2}, "Did you mean 'min_rollouts'"),
        ("never-solved", {"min_rollouts": "few"}, "takes a whole number"),
        ("find-steps", {}, "Add pattern=VALUE"),
        ("pool-mix", {"kind": "repair"}, "no parameters"),
    ],
)
def test_a_mistake_is_named_with_what_was_meant(workspace, query, parameters, message):
    with pytest.raises(BadInput) as caught:
        workspace.sql(query, **parameters)
    assert message in str(caught.value)
    assert "stored." not in str(caught.value) and "pg_class" not in str(caught.value)
