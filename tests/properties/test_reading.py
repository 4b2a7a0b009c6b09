"""Any file is read or refused, and the way in which it was saved changes nothing."""

import gzip
import io
import json
import tarfile
import zipfile
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trajectories as made
from helpers import adder
from hypothesis import example, given
from hypothesis import strategies as st
from reading import read_rollouts
from seeded import ANY_TEXT, damaged, seeded

from taskmill.api import BadInput
from taskmill.api.settings_file import read_settings
from taskmill.datasets.log_columns import Columns
from taskmill.datasets.loss_logs import read_log
from taskmill.environments.installers import BuildError
from taskmill.environments.pools import read_pools
from taskmill.environments.pools.json_rows import json_rows
from taskmill.environments.pools.rows import read_rows
from taskmill.environments.sources import fetch_source, parse_source
from taskmill.warehouse.text_files import read_text

COMMIT = {
    "instance_id": made.INSTANCE,
    "repo": "acme/tally",
    "base_commit": "1" * 40,
    "patch": made.PATCH,
    "test_patch": made.PATCH,
    "problem_statement": "Café is wrong.",
    "FAIL_TO_PASS": ["test_a"],
    "install_config": {"test_cmd": ["pytest"], "log_parser": "parse_log_pytest"},
}
MBPP = {"task_id": 1, "text": "Add.", "code": "def f(): pass", "test_list": ["assert not f()"]}
SMITH = COMMIT | {"repo": "swesmith/acme__tally.0123abcd", "test_patch": None}
ROWS = [COMMIT, SMITH, adder(1), MBPP, made.prediction(), {made.INSTANCE: made.report()}]
ROWS += [{"task_id": "Add/1", "completion": "pass"}, {"resolved_ids": ["a"], "unresolved_ids": []}]
ROWS += made.RUNS.values()
SETTINGS = """sources = ["pypi:toolz==1.2.0", "../lib"]
[pool]
factor = 3
kinds = ["repair"]
[split]
never_train_files = ["names.txt"]
[reward]
lambda = { low = 20, medium = 10, high = 5 }
[source."./lib"]
dockerfile = "./Dockerfile"
variables = { A = "b" }
[mixes.a]
kind = { repair = 3, "*" = 1 }
"""
LOGS = [
    "tokens,loss\n1000,2.5\n2000,2.1\n",
    '{"step": 1, "eval": {"loss": 2.5}}\n{"step": 2, "eval": {"loss": 2.1}}\n',
    "Training\n{'loss': 2.5, 'step': 1}\n{'loss': nan, 'step': 2}\n",
]
JUNK = [*(bytes([sign]) for sign in b'{}[]",:=.~\\\n\r\0\xff'), b"null", b"1e999", b"9" * 5000]
JUNK += [b"\\ud800", b"\\u0000", b"[" * 2000, b"\xef\xbb\xbf"]

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
KEYS = st.text(max_size=3) | st.just("a")


def values(texts, keys=KEYS):
    return st.recursive(
        SCALARS | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )


OBJECTS = st.lists(
    st.builds(lambda n, x: {"n": n, "x": x}, st.integers(), values(st.text())), max_size=4
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def imported(path, data):
    """What an import finds, with everything that it would store worked out."""
    path.write_bytes(data)
    runs = []

    def offer(path, rows):
        runs.append(read_rollouts(path, rows, {}))
        return runs[-1] is not None

    pool = read_pools([path], offer)
    return (
        [(t.task_id, t.repo_id, t.statement, t.original) for t in pool.tasks],
        pool.bad_rows,
        runs,
    )


@st.composite
def as_saved(draw, text):
    text += draw(st.sampled_from(["", "\n", "\n\n \n"]))
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    encoding = draw(st.sampled_from(["utf-8", "utf-8", "utf-16-le", "utf-16-be"]))
    data = ("\ufeff" * (encoding != "utf-8" or draw(st.booleans())) + text).encode(encoding)
    cut = draw(st.integers(0, len(data)))
    packings = [data, gzip.compress(data), gzip.compress(data[:cut]) + gzip.compress(data[cut:])]
    return packings[draw(st.integers(0, 2))]


@st.composite
def laid_out(draw, rows):
    options = {"ensure_ascii": draw(st.booleans()), "indent": draw(st.sampled_from([None, 2]))}
    if draw(st.booleans()) and not (rows and isinstance(rows[0], list)):
        return json.dumps(rows, **options)
    return "\n".join(json.dumps(row, **options) for row in rows)


@seeded(100)
@given(st.data(), OBJECTS)
def test_rows_come_back_however_they_were_laid_out_and_saved(folder, data, rows):
    (folder / "a").write_bytes(data.draw(laid_out(rows).flatmap(as_saved)))
    assert [row for _, row in read_rows(folder / "a")] == rows


@seeded(60)
@given(st.data(), st.sampled_from(ROWS))
def test_every_format_reads_like_a_clean_file_however_it_was_saved(folder, data, row):
    clean = imported(folder / "a.json", json.dumps(row).encode())
    assert clean[0] or clean[2][0].trajectories or clean[2][0].verdicts
    assert imported(folder / "a.json", data.draw(laid_out([row]).flatmap(as_saved))) == clean


@seeded(60)
@given(st.data(), st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_text_comes_back_however_it_was_saved(folder, data, text):
    (folder / "a").write_bytes(data.draw(as_saved(text)))
    assert read_text(folder / "a").rstrip(" \n") == text.rstrip(" \n")


@seeded(100)
@given(st.data(), OBJECTS, st.sampled_from([1, 7, 100, 513]))
def test_where_the_chunks_of_a_file_end_changes_no_row_even_if_it_is_damaged(data, rows, size):
    rows = [row | {"more": "é" * data.draw(st.sampled_from([0, 500, 1500]))} for row in rows]
    whole = data.draw(damaged(data.draw(laid_out(rows)).encode(), JUNK))
    chunks = (whole[at : at + size] for at in range(0, len(whole), size))
    assert repr(list(json_rows(chunks))) == repr(list(json_rows([whole])))


@seeded(60)
@given(st.data(), OBJECTS.filter(bool))
def test_a_line_that_is_cut_short_spoils_no_other(data, rows):
    lines, at = [json.dumps(row) for row in rows], data.draw(st.integers(0, len(rows) - 1))
    lines[at] = lines[at][: data.draw(st.integers(1, len(lines[at]) - 1))]
    found = dict(json_rows(["\n".join(lines).encode()]))
    assert "not valid JSON" in found.pop(at + 1).reason
    assert found == {number: row for number, row in enumerate(rows, 1) if number != at + 1}


def as_table(row, form):
    table, file = pa.Table.from_pylist([row, row]), io.BytesIO()
    if form == "parquet":
        pq.write_table(table, file, compression="none")
    else:
        with getattr(pa.ipc, form)(file, table.schema) as writer:
            writer.write_table(table)
    return file.getvalue()


FILES = [json.dumps(row, indent=indent).encode() for row in ROWS for indent in (None, 1)]
FILES += [gzip.compress(data, mtime=0) for data in FILES[:4]]
FILES += [as_table(row, f) for row in ROWS[:5] for f in ("parquet", "new_stream", "new_file")]


@seeded(300)
@given(st.sampled_from(FILES).flatmap(lambda data: damaged(data, JUNK)))
def test_a_damaged_file_of_rows_is_read_or_refused(folder, data):
    with suppress(BadInput):
        tasks, bad, runs = imported(folder / "a.json", data)
        assert tasks or bad or runs[0]


@st.composite
def with_another_value(draw, value, others):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, copy = draw(st.sampled_from(keys)), value.copy()
    goes_on = isinstance(value[key], dict | list) and value[key] and draw(st.integers(0, 4))
    copy[key] = draw(with_another_value(value[key], others) if goes_on else others)
    return copy


ODD = st.sampled_from(
    [float("nan"), 10**400, "[" * 2000, "x = " + "1+" * 2000 + "1", "\0", "\ud800"]
)


@seeded(300)
@given(st.sampled_from(ROWS).flatmap(lambda row: with_another_value(row, values(ANY_TEXT) | ODD)))
def test_a_row_with_any_value_in_any_field_is_read_or_refused(folder, row):
    with suppress(BadInput):
        tasks, bad, runs = imported(folder / "a.json", json.dumps(row).encode())
        assert tasks or bad or runs[0]


@seeded(150)
@example(SETTINGS.replace("./Docker", "~no-one/").encode())
@example(SETTINGS.replace("../lib", r"./\u0000").encode())
@given(damaged(SETTINGS.encode(), JUNK))
def test_damaged_settings_are_read_or_refused_by_name(folder, data):
    (folder / "a.toml").write_bytes(data)
    try:
        read_settings(folder / "a.toml")
    except BadInput as error:
        assert "a.toml" in str(error)


@seeded(150)
@given(st.sampled_from(LOGS).flatmap(lambda text: damaged(text.encode(), JUNK)))
def test_a_damaged_loss_log_is_read_or_refused(folder, data):
    (folder / "log").write_bytes(data)
    with suppress(BadInput):
        assert read_log(read_text(folder / "log"), Columns(), "a")


def archives():
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w") as archive:
        for name in ("top/a", "top/é/b"):  # the second has its name in a header with no checksum
            (member := tarfile.TarInfo(name)).size = 1
            archive.addfile(member, io.BytesIO(b"x"))
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("top/a"), "x" * 99, zipfile.ZIP_DEFLATED)
    data = tarred.getvalue()[:4096]
    return [
        ("a.tar", data),
        ("a.tar.gz", gzip.compress(data, mtime=0)),
        ("a.zip", zipped.getvalue()),
    ]


@seeded(100)
@given(st.data(), st.sampled_from(archives()))
def test_a_damaged_archive_is_refused_or_stays_inside_its_folder(folder, data, archive):
    (path := folder / "downloads/lib-1" / archive[0]).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.draw(damaged(archive[1], [b"/", b"../", b"\0"])))
    try:
        tree, _ = fetch_source(parse_source("pypi:lib==1"), folder)
        assert not {"", ".", ".."} & {name for path in tree for name in path.split("/")}
    except BuildError as error:
        assert archive[0] in str(error)
    finally:
        path.unlink()


def test_a_logs_last_line_is_passed_over_only_if_it_was_cut_short():
    for end in range(LOGS[1].index("\n") + 2, len(LOGS[1]) - 1):
        assert read_log(LOGS[1][:end], Columns(), "a")[0].points == [(1, 2.5)]
    with pytest.raises(BadInput, match="line 2"):
        read_log(LOGS[1].replace("2.1", "2.1,"), Columns(), "a")
