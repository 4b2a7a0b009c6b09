import errno
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import duckdb
import killing
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import context_of, taskmill
from stores import NAMES, add, compacted_copy, generations, names, opened, overlay, stored

from taskmill.api import Workspace
from taskmill.datasets.exports.spool import Spool
from taskmill.warehouse import compaction, parts
from taskmill.warehouse.compaction import runs_to_merge
from taskmill.warehouse.errors import BadInput, Fault
from taskmill.warehouse.parts import Part, name_of
from taskmill.warehouse.query import connect, connect_now
from taskmill.warehouse.records import Overlay, Transcript
from taskmill.warehouse.store import Store


@pytest.fixture
def workspace(once, tmp_path, monkeypatch):
    monkeypatch.setattr("taskmill.warehouse.database._GRACE_SECONDS", 0)
    add(made := compacted_copy(once, tmp_path / "it's [a] work*space"), "cb")
    return made


def parts_of(workspace, table="overlays"):
    return sorted((workspace.root / "tables" / table).glob("*.parquet"))


def test_rows_keep_their_order_their_times_and_the_stores_moment(workspace, monkeypatch):
    monkeypatch.setattr(compaction, "_BATCHES_APART", 2)
    monkeypatch.setattr(compaction, "_GROUP_ROWS", 3)
    context = context_of(workspace)
    early = context.store.moment()
    add(workspace, "ed")
    moment, before = context.store.moment(), context.store.values(Overlay, "created_at")
    result = workspace.compact()
    context.layout.clock.unlink()
    assert (result.tables, result.parts_before - result.parts_after) == (["overlays"], 4)
    assert result.parts_after == len(list(workspace.root.glob("tables/*/*.parquet")))
    (part,) = parts_of(workspace)
    assert pq.read_metadata(part).num_row_groups == 2
    assert (stored(workspace), context.store.moment()) == ("acbed", moment)
    assert context.store.values(Overlay, "created_at") == before
    assert names(connect(context.layout, NAMES, early)) == "acb"
    assert context.store.append([overlay("b"), overlay("f")]) == 1
    assert stored(workspace) == "acbedf"


@pytest.mark.system
def test_the_command_says_what_it_did_and_a_second_run_changes_nothing(workspace):
    done = taskmill("compact", "-w", workspace.root)
    assert (done.returncode, "warehouse.duckdb" in done.stdout) == (0, True), done.stderr
    before = generations(workspace)
    again = json.loads(taskmill("compact", "-w", workspace.root, "--json").stdout)
    assert f"{again['parts_before'] + 2} before, {again['parts_after']} now" in done.stdout
    assert (again["tables"], generations(workspace), len(before)) == ([], before, 1)


def test_no_workspace_is_made_by_compacting(tmp_path):
    with pytest.raises(BadInput, match="no workspace"):
        Workspace(tmp_path / "typo").compact()


def sized(*megabytes):
    return [Part(name_of(n), int(size * 2**20), 0) for n, size in enumerate(megabytes, 1)]


@pytest.mark.parametrize(
    ("sizes", "merged"),
    [
        ([0.5, 0.01], [[0, 1]]),
        ([20, 1, 1], [[1, 2]]),
        ([20, 12, 12], [[0, 1, 2]]),
        ([1, 1, 30, 1, 1], [[0, 1], [3, 4]]),
        ([1, 64, 1, 64], []),
        ([50] * 5, [[0, 1, 2], [3, 4]]),
    ],
)
def test_a_large_part_is_rewritten_only_to_double_it(sizes, merged):
    given = sized(*sizes)
    assert [list(map(given.index, run)) for run in runs_to_merge(given)] == merged


def test_a_year_of_nights_copies_each_row_only_a_few_times():
    table, copied = [], 0
    for part in sized(*[1] * 365):
        table.append(part)
        for run in runs_to_merge(table):
            copied += (size := sum(each.size for each in run))
            table[table.index(run[0]) : table.index(run[-1]) + 1] = [run[0]._replace(size=size)]
    assert copied < 7 * 365 * 2**20
    assert len(table) < 15


def test_columns_that_parts_lack_are_null_and_unknown_ones_and_other_files_are_kept(workspace):
    store = context_of(workspace).store
    store.append([Transcript(episode_id="old", messages="", tools="lost")])
    old = parts_of(workspace, "transcripts")[-1]
    table = pq.read_table(old).drop_columns("tools").append_column("later", pa.array([7]))
    pq.write_table(table, old)
    store.append([Transcript(episode_id="new", messages="", tools="kept")])
    (old.parent / "notes.txt").write_text("mine")
    workspace.compact()
    (part,) = parts_of(workspace, "transcripts")
    found = pq.read_table(part).select(["episode_id", "tools", "later"]).to_pydict()
    assert found == {"episode_id": ["old", "new"], "tools": [None, "kept"], "later": [7, None]}
    assert (part.parent / "notes.txt").read_text() == "mine"


def test_a_field_that_older_structs_lack_is_null(workspace):
    folder = workspace.root / "tables/others"
    folder.mkdir()
    for number, item in enumerate([{"a": 1}, {"a": 2, "b": "x"}], 1):
        pq.write_table(pa.table({"items": [[item]]}), folder / name_of(number))
    workspace.compact()
    (part,) = parts_of(workspace, "others")
    assert pq.read_table(part)["items"].to_pylist() == [[{"a": 1, "b": None}], [{"a": 2, "b": "x"}]]


def test_a_damaged_part_is_named_and_nothing_changes(workspace):
    before, part = (generations(workspace), parts_of(workspace)), parts_of(workspace)[1]
    part.write_bytes(part.read_bytes()[:50])
    with pytest.raises(Fault, match=part.name):
        workspace.compact()
    assert (generations(workspace), parts_of(workspace)) == before


@pytest.mark.parametrize("has_links", [True, False])
def test_rows_that_come_during_a_merge_reach_new_and_held_readers(
    workspace, monkeypatch, has_links
):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    def merge_and_append(*arguments, merge=compaction._merge):
        merge(*arguments)
        Store(layout).append_beside([overlay("x")])

    layout = context_of(workspace).layout
    monkeypatch.setattr(compaction, "_merge", merge_and_append)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with connect(layout, NAMES) as held:
        workspace.compact()
        add(workspace, "y")
        assert stored(workspace) == names(held) == "acbxy"


def test_a_generation_lasts_as_long_as_a_cursor_of_its_connection(workspace):
    cursor = connect(context_of(workspace).layout, NAMES).cursor()
    gc.collect()
    for new, expected in (("d", "acbd"), ("e", "acbde")):
        add(workspace, new)
        assert workspace.compact().held_generations == 1
        assert names(cursor) == expected
    cursor.close()
    add(workspace, "")
    assert len(generations(workspace)) == 1


def test_readers_that_have_listed_their_parts_still_find_them(workspace, monkeypatch):
    monkeypatch.setattr(parts, "_SMALL_BYTES", 0)
    context = context_of(workspace)
    for listed in (
        lambda: connect_now(context.layout, NAMES),
        lambda: context.views.session(NAMES),
    ):
        reader, before = listed(), stored(workspace)
        add(workspace, [str(len(before))])
        workspace.compact()
        assert names(reader) == before
    assert names(context.views.session(NAMES)) == "acb34"


def test_a_compaction_within_a_read_or_an_exports_pass_is_not_noticed(
    workspace, tmp_path, monkeypatch
):
    def compacting(function):
        def first(*arguments):
            monkeypatch.undo()
            assert Workspace(workspace.root).compact().tables == ["overlays"]
            return function(*arguments)

        return first

    layout = context_of(workspace).layout
    monkeypatch.setattr(Store, "_whole", compacting(Store._whole))
    assert stored(workspace) == "acb"
    add(workspace, "de")
    monkeypatch.setattr(Spool, "_add", compacting(Spool._add))
    with closing(Spool(layout, tmp_path / "spool", lambda _: set("abcde"))) as spool:
        assert spool.records(Overlay, "abcde") == list(map(overlay, "abcde"))


@pytest.mark.parametrize("way", ["connect_now", "session"])
def test_a_query_sees_an_append_to_several_tables_in_its_order(workspace, monkeypatch, way):
    def names_and_append(table, names_in=parts.names_in):
        found = names_in(table)
        if table.name == "overlays":  # the first of the two to be listed
            monkeypatch.undo()
            last = Transcript(episode_id="e", messages="", tools=None)
            Store(context.layout).append_beside([overlay("x"), last])
        return found

    context = context_of(workspace)
    query = f"select ({NAMES}), count(*) from stored.transcripts"
    monkeypatch.setattr(parts, "names_in", names_and_append)
    reader = (
        context.views.session(query) if way == "session" else connect_now(context.layout, query)
    )
    assert reader.execute(query).fetchall() == [("acbx", 1)]


def test_a_part_that_a_killed_append_did_not_link_reaches_a_held_reader(workspace):
    with connect(context_of(workspace).layout, NAMES) as held:
        workspace.compact()
        add(workspace, "d")
        (folder,) = held.execute("from stored.generation").fetchone()
        os.remove(f"{folder}/overlays/{parts_of(workspace)[-1].name}")
        context_of(workspace).store.append_beside([overlay("e")])
        assert names(held) == "acbde"


def without_links(source, target):
    shutil.copytree(
        source, target, ignore=lambda at, found: {n for n in found if os.path.islink(f"{at}/{n}")}
    )


def tables_alone(source, target):
    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns("generations", "warehouse.duckdb")
    )


def cp_r(source, target):
    subprocess.run(["cp", "-r", source, target], check=True)


@pytest.mark.parametrize("copy", [shutil.move, shutil.copytree, cp_r, without_links, tables_alone])
def test_a_copy_made_in_any_way_opens_and_goes_its_own_way(workspace, tmp_path, copy):
    copy(workspace.root, tmp_path / "copy")
    other = Workspace(tmp_path / "copy")
    assert stored(other) == "acb"
    add(other, "d")
    other.compact()
    by_glob = NAMES.replace("stored.overlays", f"'{other.root}/tables/overlays/*.parquet'")
    assert duckdb.connect().execute(by_glob).fetchone()[0] == names(opened(other)) == "acbd"
    assert (len(generations(other)), list(other.root.glob("*kept*"))) == (1, [])
    assert copy is shutil.move or stored(workspace) == "acb"


def test_a_plain_folder_of_tables_is_left_alone_while_it_is_read(workspace, tmp_path):
    tables_alone(workspace.root, tmp_path / "copy")
    other = Workspace(tmp_path / "copy")
    with connect(context_of(other).layout, NAMES) as held:
        add(other, "d")
        assert (other.compact().postponed, names(held)) == (True, "acbd")
    assert other.compact().tables == ["overlays"]


def test_a_stray_folder_does_not_take_the_place_of_newer_rows(workspace):
    (workspace.root / "tables").unlink()
    (workspace.root / "tables").mkdir()
    with pytest.raises(Fault, match="has newer rows"):
        add(workspace, "d")
    (workspace.root / "tables").rmdir()
    assert stored(workspace) == "acb"


def test_reading_writes_nothing_and_needs_no_temporary_folder(workspace, monkeypatch):
    def state():
        return {
            path: path.lstat().st_mtime_ns for path in [workspace.root, *workspace.root.rglob("*")]
        }

    before = state()
    monkeypatch.setenv("TMPDIR", "/nowhere")
    monkeypatch.delattr("tempfile.gettempdir")
    readers = [
        workspace.connect(),
        connect_now(context_of(workspace).layout, NAMES),
        opened(workspace),
    ]
    assert {stored(workspace), workspace.sql(NAMES).item(), *map(names, readers)} == {"acb"}
    assert state() == before


@pytest.mark.system
@pytest.mark.parametrize(("copy", "last"), [(cp_r, 100), (tables_alone, 3)])
def test_a_kill_at_any_step_loses_and_doubles_nothing(workspace, tmp_path, copy, last):
    """A plain folder of tables becomes a generation in the first steps, and the rest is alike."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, killing.__file__], **pipes) as killer:
        for step in range(1, last + 1):
            copy(workspace.root, root := tmp_path / str(step))
            print(root, step, file=killer.stdin, flush=True)
            if (status := int(killer.stdout.readline())) != -signal.SIGKILL:
                break
            other = Workspace(root)
            assert stored(other) == "acb"
            with connect_now(context_of(other).layout, NAMES) as reader:
                assert names(reader) == "acb"
            del reader
            context_of(other).store.append_beside([overlay("d")])
            other.compact()
            assert stored(other) == names(opened(other)) == "acbd"
            assert len(parts_of(other)) == len(generations(other)) == 1
    assert (status == 0 and step > 6) or step == last == 3
