import gzip
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskmill.api import BadInput
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.patches import reversed_patch
from taskmill.environments.pools import read_pools
from taskmill.environments.pools.functions import read_function
from taskmill.environments.trees import File

PATCH = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
ROWS = [
    {
        "instance_id": f"own__lib-{number}",
        "repo": "own/Lib",
        "base_commit": f"{number}" * 40,
        "patch": PATCH,
        "test_patch": PATCH.replace("a.py", "test_a.py"),
        "problem_statement": "Café\u2028x should be 2.",
        "FAIL_TO_PASS": ["test_a.py::test_x"],
        "PASS_TO_PASS": [],
    }
    for number in (1, 2, 3)
]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


def read(path, data=None):
    if data is not None:
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    pool = read_pools([path])
    tasks = [(t.task_id, t.repo_id, t.statement, t.fail_to_pass) for t in pool.tasks]
    return tasks, [(row.place, row.reason) for row in pool.bad_rows]


def with_lists(write):
    return "\n".join(json.dumps({**r, "FAIL_TO_PASS": write(r["FAIL_TO_PASS"])}) for r in ROWS)


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
        "\r".join(LINES),
        "\n".join(LINES).encode("utf-16"),
        gzip.compress("\n".join(LINES).encode()),
        json.dumps(ROWS, indent=2),
        json.dumps({row["instance_id"]: row for row in ROWS}),
        with_lists(json.dumps),
        with_lists(repr),
        "\n".join(line.replace("\\n", "\\r\\n") for line in LINES),
    ],
    ids=[
        "bom",
        "cr",
        "utf-16",
        "gzip",
        "array",
        "by id",
        "json lists",
        "repr lists",
        "crlf inside",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    clean = read(tmp_path / "clean.jsonl", "\n".join(LINES))
    assert read(tmp_path / "saved.txt", data) == clean
    assert (len(clean[0]), clean[0][0][1], clean[1]) == (3, "lib", [])


def test_parquet_and_a_saved_dataset_read_like_json(tmp_path):
    from datasets import Dataset, DatasetDict

    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet")
    DatasetDict(test=Dataset.from_list(ROWS)).save_to_disk(tmp_path / "saved")
    clean = read(tmp_path / "clean.jsonl", "\n".join(LINES))
    assert read(tmp_path / "rows.parquet") == read(tmp_path / "saved") == clean


@pytest.mark.parametrize(
    "line, reason",
    [
        (LINES[1][:-30].encode(), "not valid JSON"),
        (LINES[1].replace("\u2028", "").encode("cp1252"), "not UTF-8"),
        (json.dumps({**ROWS[1], "patch": None}).encode(), "`patch` is missing"),
        (json.dumps({**ROWS[1], "FAIL_TO_PASS": 7}).encode(), "list of texts"),
        (json.dumps({**ROWS[1], "base_commit": "--output=x"}).encode(), "commit's id"),
        (b'{"a": ' * 5000, "nested more than 100 levels"),
        (b"17", "not a row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_by_its_line_and_the_rest_is_read(tmp_path, line, reason):
    tasks, bad = read(
        tmp_path / "a.jsonl", b"\n".join([LINES[0].encode(), b"", line, LINES[2].encode()])
    )
    assert (len(tasks), [place for place, _ in bad], reason in bad[0][1]) == (2, ["line 3"], True)


def test_a_gzip_file_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path):
    tasks, bad = read(tmp_path / "a.jsonl.gz", gzip.compress("\n".join(LINES).encode())[:-8])
    assert (len(tasks), "cut short" in bad[0][1]) == (3, True)


@pytest.mark.parametrize("data", [b"", b"id,patch\n1,2\n", b'{"messages": []}', b"PAR1 cut"])
def test_a_file_without_tasks_is_refused_with_the_formats_that_would_do(tmp_path, data):
    with pytest.raises(BadInput, match=r"holds no tasks.*SWE-bench"):
        read(tmp_path / "other.json", data)


def test_a_swe_smith_patch_is_the_bug_so_the_reference_is_its_reverse(tmp_path):
    row = {**ROWS[0], "repo": "swesmith/own__lib.0123abcd", "test_patch": None}
    (tmp_path / "row.json").write_text(json.dumps(row))
    (task,) = read_pools([tmp_path / "row.json"]).tasks
    assert (task.kind, task.repo_id, task.commit) == ("repair", "lib", "0123abcd")
    assert apply_patch({"a.py": File(b"x = 2\n")}, task.reference_patch) == {
        "a.py": File(b"x = 1\n")
    }


def test_a_reversed_patch_undoes_additions_removals_and_a_missing_last_newline():
    old = {"a": File(b"1\n-- 2\n3"), "gone": File(b"x\n")}
    new = {"a": File(b"1\n++ 2\n4"), "new": File(b"y\n")}
    assert apply_patch(new, reversed_patch(make_patch(old, new))) == old


def test_every_task_file_of_the_outside_data_is_read_without_the_answer_key():
    if not (folder := os.environ.get("TASKMILL_OUTSIDE_DATA")):
        pytest.skip("TASKMILL_OUTSIDE_DATA names no folder of other tools' files.")
    pool = read_pools([Path(folder)])
    kinds = [task.kind for task in pool.tasks]
    counts = [kinds.count(kind) for kind in ("function", "history", "repair", "terminal")]
    assert (counts, pool.bad_rows) == ([402, 11, 1, 1], [])
    assert not any("plus_input" in task.original for task in pool.tasks)


def test_a_bad_row_in_an_array_on_one_line_spoils_no_other(tmp_path):
    rows = [LINES[0], LINES[1].replace(",", ",,", 1), LINES[2]]
    tasks, bad = read(tmp_path / "a.json", f"[{', '.join(rows)}]")
    assert (len(tasks), len(bad)) == (2, 1)


def test_a_functions_tests_take_nothing_but_the_function_from_the_solution():
    code = "from collections import Counter\ndef count(s):\n    return Counter(s)\n"
    row = {"task_id": 1, "text": "Count.", "code": code}
    tests = read_function({**row, "test_list": ["assert count('a') == Counter('a')"]}).tests
    assert ("from solution import count\n" in tests, "import Counter" in tests) == (True, True)
