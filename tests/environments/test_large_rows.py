"""Files of rows that are large, or beyond a limit."""

import gzip
import json
import os
import shutil
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trajectories as made
from helpers import adder, saved
from reading import read_file

from taskmill.api import BadInput, Workspace
from taskmill.environments import pools
from taskmill.environments.pools import json_rows, read_pools, rows, table_rows
from taskmill.environments.pools.rows import FileRows, read_rows
from taskmill.rollouts import readers
from taskmill.warehouse.limits import GB, MB


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def small_rows(monkeypatch):
    for module in (json_rows, table_rows, rows):
        monkeypatch.setattr(module, "MAX_ROW_BYTES", 2 * MB)


@pytest.mark.parametrize("form", ["jsonl", "array", "gzip", "parquet"])
def test_many_rollouts_are_read_in_a_fraction_of_their_size(tmp_path, form):
    given, path = (
        [made.prediction(f"a-{n}") | {"log": "x y" * 13_000} for n in range(600)],
        tmp_path / "a",
    )
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(given), path)
    else:
        data = (
            json.dumps(given) if form == "array" else "\n".join(map(json.dumps, given))
        ).encode()
        path.write_bytes(gzip.compress(data, 1) if form == "gzip" else data)
    names, peak = peak_of(
        lambda: [run.external_id for run in readers.stream_rollouts(path, FileRows(path), {})]
    )
    assert names == [row["instance_id"] for row in given]
    assert peak < 6 * MB


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("size", [2 * MB + 1, 20 * MB])
def test_a_huge_row_is_passed_over_unheld_and_spoils_no_other(tmp_path, small_rows, size, indent):
    given = [{"a": "x" * n} for n in (1, size, 2 * MB - 100)]
    (path := tmp_path / "a.json").write_text(json.dumps(given, indent=indent))
    (first, huge, last), peak = peak_of(lambda: list(read_rows(path)))
    assert [first[1], last[1], last[0]] == [given[0], given[2], "line 8" if indent else "line 1"]
    assert "over 2 MB" in huge[1].reason
    assert peak < 15 * MB


@pytest.mark.parametrize("rows_in_group", [1, 3])
def test_a_huge_row_of_parquet_spoils_no_other(tmp_path, small_rows, rows_in_group):
    table = pa.table({"a": ["x", "x" * 3 * MB, "y"]})
    pq.write_table(table, tmp_path / "a", row_group_size=rows_in_group)
    first, (place, huge), last = read_rows(tmp_path / "a")
    assert (first, place, last) == (("row 1", {"a": "x"}), "row 2", ("row 3", {"a": "y"}))
    assert "over 2 MB" in huge.reason


def test_a_list_of_messages_counts_as_one_row(tmp_path, small_rows):
    path = saved(tmp_path / "a.jsonl", *[{"role": "assistant", "content": "x" * MB}] * 3)
    found = read_file(path)
    assert (found.trajectories, "over 2 MB" in found.bad_rows[0].reason) == ([], True)


def test_a_gzipped_list_that_was_cut_between_two_messages_gives_no_rollout(tmp_path):
    (path := tmp_path / "a.gz").write_bytes(
        gzip.compress(json.dumps(made.mini_v2_messages())[:-1].encode())
    )
    found = read_file(path)
    assert (found.trajectories, "cut short" in found.bad_rows[0].reason) == ([], True)


def test_a_gzip_bomb_or_a_huge_file_stores_nothing_of_the_rows_before_it(tmp_path):
    good = saved(tmp_path / "good.jsonl", made.prediction())
    bomb = gzip.compress(good.read_bytes() + b'{"a": "') + gzip.compress(b"x" * 8 * MB) * 1000
    (tmp_path / "bomb.gz").write_bytes(bomb)
    os.truncate(shutil.copy(good, tmp_path / "huge.jsonl"), 65 * GB)
    for name, cause in (
        ("bomb.gz", "unpacks to over 500 times"),
        ("huge.jsonl", "holds over 64 GB"),
    ):
        with pytest.raises(BadInput, match=f"{name} {cause}"):
            Workspace(tmp_path / "workspace").import_rollouts(good, tmp_path / name, checkpoint="c")
    assert not [part for part in tmp_path.rglob("*.parquet") if pq.read_metadata(part).num_rows]


def test_a_file_with_too_many_bad_rows_is_refused_with_the_first(tmp_path, monkeypatch):
    for module in (pools, readers, rows):
        monkeypatch.setattr(module, "MAX_BAD_ROWS", 3)
    assert len(read_pools([saved(tmp_path / "a", adder(1), 1, 2, 3)]).bad_rows) == 3
    with pytest.raises(BadInput, match=r"over 3 bad rows.*line 2"):
        read_pools([saved(tmp_path / "a", adder(1), 1, 2, 3, 4)])
    path = saved(tmp_path / "a", made.prediction(), 1, 2, 3, 4)
    with pytest.raises(BadInput, match=r"over 3 bad rows.*line 2"):
        read_file(path)


@pytest.mark.parametrize(
    ("form", "name"), [("zip", "zip"), ("tar", "tar"), ("gztar", "tar"), ("xztar", "xz")]
)
def test_an_archive_of_rows_is_named_as_one_and_not_half_read(tmp_path, form, name):
    folder = saved(tmp_path / "rows/a.jsonl", *map(adder, range(3))).parent
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", form, folder)
    with pytest.raises(BadInput, match=f"{name}.*Unpack it first"):
        read_pools([archive])


def test_rows_come_from_a_pipe_however_often_they_are_gone_through(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(saved(tmp_path / "a", *range(9)).read_bytes()))
    os.close(writer)
    found = FileRows(tmp_path / f"/dev/fd/{reader}")
    assert [row for _, row in found] == [row for _, row in found] == list(range(9))
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("tests/data.bin", GB, "more than 512 MB"),
        ("instruction.md", GB, "more than 16 MB"),
        ("tests/" + "d/" * 201 + "f", 1, "200 folders deep"),
    ],
    ids=["files", "statement", "depth"],
)
def test_a_harbor_folder_beyond_a_limit_is_a_bad_row(tmp_path, name, size, cause):
    saved(tmp_path / "task.toml")
    saved(tmp_path / "instruction.md", "Do it.")
    os.truncate(saved(tmp_path / name), size)
    assert cause in read_pools([tmp_path]).bad_rows[0].reason
