import csv
import io
import json
import os
import re
import signal
import subprocess

import duckdb
import psutil
import pyarrow.parquet as pq
import pytest
from helpers import PROGRAM, eventually, taskmill
from planted_rows import planted

from taskmill.cli.tables import print_result
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries
from taskmill.warehouse.user_queries import Query

CODES = "\x1b[2J\x9b\x7f\x08\u202e"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(scope="module")
def root(once):
    return once("planted", planted).root


@pytest.fixture
def sql(root, tmp_path):
    return lambda *given, **options: taskmill("sql", "-w", root, *given, cwd=tmp_path, **options)


@pytest.fixture
def shown(capsys):
    def shown(query, format):
        print_result(Query(duckdb.connect(), query, {}), format)
        return capsys.readouterr().out

    return shown


def started(root, *arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores Ctrl-C, and so would all that it starts.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen([PROGRAM, "sql", "-w", root, *arguments], **pipes | options)


@pytest.mark.system
def test_a_query_comes_from_an_argument_a_file_or_stdin(sql, tmp_path):
    query = "-- Où?\nselect task_id\nfrom tasks where repo_id = $repo;\n"
    (tmp_path / "my query.sql").write_bytes(query.replace("\n", "\r\n").encode("utf-16"))
    assert sql("my query.sql", "repo=other").stdout == "kept\n"
    assert sql("-", "repo=other", stdin=query).stdout == "kept\n"
    assert sql(stdin="select 'piped'").stdout == "piped\n"
    found = json.loads(sql("never-solved", "checkpoint=base", "min_rollouts=3", "--json").stdout)
    assert [(row["task_id"], row["rollouts"]) for row in found] == [("hard", 3)]


@pytest.mark.system
def test_views_and_named_queries_are_listed_and_described(sql):
    listed = json.loads(sql("--json").stdout)
    assert {row["name"] for row in listed} == {*descriptions(), *named_queries()}
    unwrapped = " ".join(sql().stdout.split())
    assert re.search(r"never-solved Which [^?]*\? \(checkpoint, min_rollouts\)", unwrapped)
    assert re.search(r"cost_usd +DOUBLE +Dollars", sql("--describe", "graded_rollouts").stdout)
    assert sql("--describe", "regressions").stdout == named_queries()["regressions"]
    first = next(csv.DictReader(io.StringIO(sql("-d", "bad_rows", "--format", "csv").stdout)))
    assert list(first.values()) == ["bad_rows", "file", "VARCHAR", "The imported file"]


@pytest.mark.system
def test_all_columns_are_described_at_once_even_as_parquet(root):
    data, _ = started(root, "--describe", "--format", "parquet").communicate()
    table = pq.read_table(io.BytesIO(data))
    assert set(table["view"].to_pylist()) == set(descriptions())
    assert all(table["description"].to_pylist())


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_rows(shown, separator):
    texts = ["=1", "+1", "-1", "@a", " =1", "\t=1", "\r=1", "\n=1", "\uff1d1", '"=1']
    texts += [f"a{between}{text}" for between in ",;\t\n" for text in texts]
    cells = ", ".join(f"'{text}' as c{number}" for number, text in enumerate(texts))
    query = f"select 'x' as \"=h\", {cells}, ['a;=1'], {{'a;=1': 1}}, '-inf'::double as \"a;@h\""
    printed = shown(query, "csv")
    found = [cell for row in csv.reader(io.StringIO(printed), delimiter=separator) for cell in row]
    assert len(found) > 20
    assert [cell for cell in found if re.match(r'[\s"]*[-+=@\uff1d]', cell)] == []
    assert separator != "," or not any(cell.startswith(("\t", "\r")) for cell in found)


def test_csv_keeps_numbers_and_tells_null_from_empty_text(shown):
    query = "select -1.5 as a, null as b, '' as c, 'x,\"y\"' as d, 'a-b' as e, [1, 2] as f"
    assert shown(query, "csv") == 'a,b,c,d,e,f\n-1.5,,"","x,""y""",a-b,"[1, 2]"\n'


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_no_format_sends_control_codes(shown, format):
    printed = shown(f"select '{CODES}' as \"{CODES}\", ['{CODES}'] b, {{'{CODES}': 1}} c", format)
    assert printed.count("[2J") == 4 and not CONTROLS.search(printed)
    assert not CONTROLS.search(shown(f"select '{CODES}'", format))


@pytest.mark.system
@pytest.mark.parametrize(
    "arguments, message",
    [
        ([f"select '{CODES}'::int", "--format", "csv"], "[2J"),
        (["--\x1b[2J\x9b"], "[2J"),
        (["tasks", "--format", CODES], "[2J"),
        (["absent.sql"], "Cannot read the query file absent.sql"),
        (["select", "1"], "put the whole query in quotes"),
        (["recent-runs", "limit=1", "limit=2"], "given twice"),
        (["--describe", "task"], 'Did you mean "tasks"'),
        (["with x as (copy tasks to 'out.csv') from x"], "Only queries that read"),
    ],
)
def test_bad_input_exits_2(sql, tmp_path, arguments, message):
    done = sql(*arguments)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in done.stderr and not CONTROLS.search(done.stderr)


@pytest.mark.system
@pytest.mark.parametrize("format", ["table", "csv", "json", "parquet"])
def test_a_reader_that_leaves_early_ends_it_quietly(root, format):
    rows = 10**5 if format == "parquet" else 10**12
    with started(
        root,
        f"select repeat(md5(range::text), 3) as a, a as b from range({rows})",
        "--format",
        format,
    ) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.system
@pytest.mark.parametrize("format", ["table", "parquet"])
def test_ctrl_c_ends_a_long_query_quietly(root, tmp_path, format):
    query = "select sum(hash(range)) from range(1000000000000)"
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with started(root, query, "--format", format, env=variables, cwd=tmp_path) as process:
        try:
            assert eventually(lambda: psutil.Process(process.pid).cpu_times().user > 2)
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (b"".join(printed).strip(), process.returncode) == (b"", 130)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.system
def test_a_pipe_that_nobody_writes_to_does_not_hold_up_the_listing(root):
    with started(root, stdin=subprocess.PIPE) as process:
        assert b"graded_rollouts" in process.stdout.read()
        assert b"`taskmill sql -` waits" in process.stderr.read()


@pytest.mark.system
@pytest.mark.parametrize("arguments", [["regressions", "after=side"], ["q.sql"], ["-d", "--json"]])
def test_no_way_of_asking_loads_more_than_duckdb(root, tmp_path, arguments):
    (tmp_path / "q.sql").write_text("pivot tasks on status")
    done = taskmill("sql", "-w", root, *arguments, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    loaded = set(done.stderr.split())
    assert done.returncode == 0 and "duckdb" in loaded
    assert not {"pyarrow", "pandas", "polars", "numpy"} & loaded
