import codecs
import csv
import io
import json
import os
import subprocess

import pyarrow.parquet as pq
import pytest
from helpers import PROGRAM, copy_of, rows, taskmill, value

from taskmill.api.patch_files import read_patch


@pytest.fixture
def run(sampled, tmp_path):
    workspace = copy_of(sampled, tmp_path / "workspace")
    (workspace.root / "taskmill.toml").write_text("[sandbox]\nallow_unisolated_code = true\n")
    return lambda *arguments, **options: taskmill(*arguments, cwd=tmp_path, **options)


@pytest.fixture
def task(sampled):
    return rows(sampled, "select task_id, reference_patch from tasks order by all")[0]


def test_the_commands_that_checkout_prints_grade_the_work_done_there(run, task, tmp_path):
    task_id, reference = task
    printed = run("checkout", task_id[:8], "my tree").stdout
    assert "**What happens:**" in printed

    def grade():
        command = printed.splitlines()[-1]
        return subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)

    assert (grade().returncode, grade().stdout[:4]) == (1, "fail")
    subprocess.run(
        ["git", "apply"], cwd=tmp_path / "my tree", input=reference, text=True, check=True
    )
    commit = "git -c user.name=a -c user.email=a@localhost commit -qam Fix"
    subprocess.run(commit, shell=True, cwd=tmp_path / "my tree", check=True)
    assert grade().returncode == 0


def test_json_results_are_alone_on_stdout(run, task):
    graded = json.loads(run("grade", task[0], "--patch", "-", "--json", stdin=task[1]).stdout)
    assert (graded["success"], graded["grade"]["outcome"]) == (True, "pass")
    grown = run("grow", "--to", 21, "--json")
    assert (json.loads(grown.stdout)["after"], "Growing" in grown.stderr) == (21, True)


def test_a_patch_beyond_the_limit_fails_and_is_no_bad_input(run, task, tmp_path):
    (tmp_path / "huge.diff").write_text(task[1])
    os.truncate(tmp_path / "huge.diff", 100 << 30)
    done = run("grade", task[0], "--patch", "huge.diff")
    assert (done.returncode, "larger than 64 MB" in done.stdout) == (1, True)


def test_a_foreign_patch_is_not_run_without_isolation(run, task, tmp_path):
    (tmp_path / "workspace/taskmill.toml").write_text('[sandbox]\nbackend = "process"\n')
    done = run("grade", task[0], "--patch", "-", stdin=f"\n{task[1]}")
    assert done.returncode == 2
    assert done.stderr.count("Using the process sandbox") == 1
    assert "allow_unisolated_code" in done.stderr


def test_show_reads_each_kind_of_record(run, sampled, task):
    rollout_id = value(sampled, "select min(rollout_id) from graded_rollouts where success")
    overlay_id = value(sampled, "select min(overlay_id) from overlays")
    assert "reference_patch:" in run("show", task[0]).stdout
    assert "verifier_version: 1" in run("show", f"{task[0]}@1").stdout
    assert "The reproduction passes." in run("show", rollout_id).stdout
    assert json.loads(run("show", overlay_id, "--json").stdout)["record"] == "overlay"


def test_sql_gives_the_same_rows_in_every_format(run, tmp_path):
    query = "select kind, count(*) as n, max(created_at) as t from tasks group by all order by all"
    found = json.loads(run("sql", query, "--json").stdout)
    counts = [(row["kind"], row["n"]) for row in found]
    assert sum(count for _, count in counts) == 20
    table = [line.split()[:2] for line in run("sql", query).stdout.splitlines()[2:]]
    text = [row[:2] for row in csv.reader(io.StringIO(run("sql", query, "--format", "csv").stdout))]
    assert table == text[1:] == [[kind, str(count)] for kind, count in counts]
    data = subprocess.check_output([PROGRAM, "sql", query, "--format", "parquet"], cwd=tmp_path)
    assert pq.read_table(io.BytesIO(data))["n"].to_pylist() == [count for _, count in counts]
    assert json.loads(run("sql", "from tasks where false", "--json").stdout) == []
    assert "graded_rollouts" in run("sql").stdout


def test_text_stays_text_in_a_terminal_and_a_spreadsheet(run):
    query = "select '=1+1' as a, chr(27) || '[2J' as b, -1 as c"
    assert "\\x1b[2J" in run("sql", query).stdout
    assert run("sql", query, "--format", "csv").stdout.splitlines()[1].split(",")[::2] == [
        "'=1+1",
        "-1",
    ]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["sql", "from task"], "tasks"),
        (["sql", "from tasks", "-w", "absent"], "no workspace"),
        (["show", "zz"], "No task or rollout"),
        (["grade", "zz"], "--patch"),
        (["grade", "zz", "--patch", "absent.diff"], "absent.diff"),
        (["rollout", "--checkpoint", "serch"], "Did you mean 'search'"),
        (["run", "--only", "growth"], "Did you mean 'grow'"),
        (["run", "-c", "absent.toml"], "absent.toml"),
        (["export", "csv"], "hf, trl"),
        (["add", "pypi:tally"], "exact version"),
        (["export", "hf", "-o", "workspace/taskmill.toml/out"], "is a file"),
        (["init"], "already there"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


PATCH = b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\n"


@pytest.mark.parametrize(
    "saved, wanted",
    [
        (codecs.BOM_UTF8 + PATCH, PATCH),
        (PATCH.decode().replace("\n", "\r\n").encode("utf-16"), PATCH),
        (PATCH.replace(b"new\n", b"new\r\n"),) * 2,
    ],
    ids=["bom", "powershell", "crlf-in-the-file-itself"],
)
def test_a_saved_patch_reads_like_a_clean_one(tmp_path, saved, wanted):
    (tmp_path / "fix.diff").write_bytes(saved)
    assert read_patch(tmp_path / "fix.diff") == wanted
