import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow.parquet as pq
import pytest

from taskmill.warehouse.errors import BadInput, Fault
from taskmill.warehouse.ids import digest
from taskmill.warehouse.layout import MARKER, Layout, publishing
from taskmill.warehouse.query import Views, connect, connect_now
from taskmill.warehouse.records import Constraint, Overlay, Transcript, Witness
from taskmill.warehouse.store import Store
from taskmill.warehouse.user_queries import asking


def overlay(name, **fields):
    given = {"task_id": "t", "constraints": ()}
    return Overlay(overlay_id=name, **given | fields)


def frame(store, connect, query):
    with asking(store.layout, connect, query, {}) as asked:
        return asked.frame()


@pytest.fixture
def store(tmp_path):
    return Store(Layout(tmp_path / "it's [a] work*space"))


def test_nested_records_and_bytes_come_back_as_they_went_in(store):
    row = overlay("a", constraints=(Constraint("k", "scope", "{}", "é"),))
    given = {"verifier_version": 1, "checkers": "", "holds": True, "reason": ""}
    witness = Witness(overlay_id="a", patch=b"\xff\r\n\x00", **given)
    store.append([witness])
    assert store.read(Witness) == [witness]
    store.append([row])
    assert store.read(Overlay) == [row]


def test_a_row_with_a_stored_key_is_not_stored_again(store):
    assert store.append([overlay("a"), overlay("a"), overlay("b")]) == 2
    assert Store(store.layout).append([overlay("b", task_id="other"), overlay("c")]) == 1
    assert [(o.overlay_id, o.task_id) for o in store.read(Overlay)] == [(n, "t") for n in "abc"]


def test_a_column_that_older_parts_lack_is_null_after_the_next_write(store):
    store.append([Transcript(episode_id="e", messages="[]", tools="[]")])
    for part in (store.layout.tables / Transcript.TABLE).glob("*.parquet"):
        pq.write_table(pq.read_table(part).drop_columns("tools"), part)
    store.append([overlay("a")])
    found = connect(store.layout).sql(f"select episode_id, tools from stored.{Transcript.TABLE}")
    assert found.fetchall() == [("e", None)]


def test_a_record_from_before_one_of_its_columns_has_the_default(store):
    store.append([overlay("a")])
    for part in (store.layout.tables / Overlay.TABLE).glob("*.parquet"):
        pq.write_table(pq.read_table(part).drop_columns(["seed", "patch_only", "system"]), part)
    assert store.read(Overlay) == [overlay("a")]


@pytest.mark.parametrize("small", [0, 1 << 20])
def test_filters_take_one_value_or_several(store, monkeypatch, small):
    monkeypatch.setattr("taskmill.warehouse.parts._SMALL_BYTES", small)
    store.append(map(overlay, "abc"))
    assert len(store.read(Overlay, overlay_id="a")) == 1
    assert len(store.read(Overlay, overlay_id={"a", "c", "z"})) == 2
    assert store.read(Overlay, overlay_id=[]) == []


def test_text_that_is_not_unicode_is_stored_escaped(store):
    store.append([Transcript(episode_id="e", messages="a\udc80", tools=None)])
    assert store.read(Transcript)[0].messages == "a\\udc80"


def test_an_open_connection_sees_new_rows_and_blocks_nothing(store):
    store.append([overlay("a")])
    with connect(store.layout) as connection:
        store.append([overlay("b")])
        assert connection.sql("select count(*) from overlays").fetchall() == [(2,)]


def test_a_moved_workspace_opens(store, tmp_path):
    store.append([overlay("a")])
    shutil.move(store.layout.root, tmp_path / "elsewhere")
    assert Store(Layout(tmp_path / "elsewhere")).read(Overlay) == [overlay("a")]


def test_a_second_writer_is_turned_away(store):
    with store.writing(), pytest.raises(Fault, match="Another taskmill command"):
        Store(store.layout).append([overlay("a")])


def test_a_newer_format_is_refused_by_name(store):
    store.append([])
    (store.layout.root / MARKER).write_text(json.dumps({"format": 2}))
    with pytest.raises(BadInput, match="format 2"):
        store.read(Overlay)


def test_a_folder_with_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(BadInput, match="holds other files"):
        Store(Layout(tmp_path)).append([])


def test_a_connection_for_one_query_has_the_views_that_it_needs_and_no_others(store):
    def views(only_for):
        with connect(store.layout, only_for) as connection:
            connection.sql(only_for or "select 1").fetchall()
            listing = "select schema_name || '.' || view_name from duckdb_views where not internal"
            return {name for (name,) in connection.sql(listing).fetchall()}

    store.append([overlay("a")])
    quoted = views('from Verdicts, "stored" . "reports"')
    assert quoted == {"main.verdicts", "stored.verdicts", "stored.reports", "stored.generation"}
    every = views(None)
    assert "main.steps" in every - views("from advantages")
    assert views("from information_schema.columns where table_name <> 'tasks'") == every


def test_a_truncated_part_is_named(store):
    store.append([overlay("a")])
    query = partial(frame, store, Views(store.layout).session, "from overlays")
    assert len(query()) == len(store.read(Overlay)) == 1
    part = max((store.layout.tables / "overlays").glob("*.parquet"))
    part.write_bytes(part.read_bytes()[:50])
    for read in (lambda: store.read(Overlay), lambda: connect(store.layout), query):
        with pytest.raises(Fault, match=part.name):
            read()


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path / "file") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_ids_are_fixed_and_respect_boundaries():
    assert len({digest("ab", "c"), digest("a", "bc"), digest("abc"), digest("abc", None)}) == 4
    assert digest("a", 1, None) == digest(b"a", "1", None) == "6e6b6dba9577d837"


def test_a_mistyped_view_gets_the_nearest_of_all_names(built):
    with pytest.raises(BadInput, match='Did you mean "rollouts"'):
        built.sql("from tasks join rolouts using (task_id)")


def test_the_store_is_seen_as_it_was_at_a_moment_whenever_its_rows_were_made(store):
    made_early = overlay("late")
    store.append([overlay("early")])
    moment = store.moment()
    assert store.moment() == moment
    store.append([made_early])
    query = "select overlay_id from stored.overlays order by all"
    assert connect(store.layout, query, as_of=moment).sql(query).fetchall() == [("early",)]
    assert connect(store.layout, query).sql(query).fetchall() == [("early",), ("late",)]


def test_rows_are_appended_beside_another_commands_writing(store):
    with store.writing():
        Store(store.layout).append_beside([overlay("a")])
        store.append([overlay("b")])
    assert [row.overlay_id for row in store.read(Overlay)] == ["a", "b"]


NAMES = "select overlay_id from overlays order by all"


@pytest.mark.parametrize("small", [0, 4000, 1 << 20])
def test_readers_follow_another_writer_as_a_table_outgrows_memory(store, monkeypatch, small):
    monkeypatch.setattr("taskmill.warehouse.parts._SMALL_BYTES", small)
    store.append([])
    views, then = Views(store.layout), None
    for count, name in enumerate("abc"):
        assert frame(store, views.session, NAMES).to_series().to_list() == list("abc"[:count])
        assert store.values(Overlay, "overlay_id") == list("abc"[:count])
        Store(store.layout).append([overlay(name)])
        then = then or Views(store.layout, as_of=store.moment())
        assert frame(store, then.session, NAMES).rows() == [("a",)]
    max((store.layout.tables / "overlays").glob("*.parquet")).unlink()
    assert frame(store, views.session, NAMES).rows() == [("a",), ("b",)]
    assert store.values(Overlay, "overlay_id") == ["a", "b"]


def test_kept_views_name_a_missing_column_and_have_it_after_the_next_write(store):
    store.append([Transcript(episode_id="e", messages="[]", tools="[]")])
    for part in (store.layout.tables / Transcript.TABLE).glob("*.parquet"):
        pq.write_table(pq.read_table(part).drop_columns("tools"), part)
    views = Views(store.layout)
    assert "tools" not in frame(store, views.session, "from stored.transcripts").columns
    with pytest.raises(Fault, match=r"(?s)tools.*taskmill compact"):
        frame(store, views.session, "from transcripts")
    with pytest.raises(Fault, match=r"(?s)tools.*taskmill compact"):
        frame(store, partial(connect_now, store.layout), "from transcripts")
    store.append([])
    assert frame(store, views.session, "select tools from stored.transcripts").rows() == [(None,)]
    assert "tools" in frame(store, views.session, "from transcripts").columns


def test_a_users_query_changes_nothing_for_the_next(store):
    store.append([overlay("a")])
    views = Views(store.layout)
    for query in ("delete from stored.overlays", "drop view overlays", "set schema = 'stored'"):
        with pytest.raises(BadInput, match="Only queries that read"):
            frame(store, views.session, query)
    draws = set()
    for _ in range(2):
        frame(store, views.session, "select setseed(0.5) is null from overlays")
        draws.add(frame(store, views.session, "select random() from overlays").item())
    assert (len(draws), frame(store, views.session, NAMES).rows()) == (2, [("a",)])


def test_threads_query_at_once_and_each_sees_what_it_has_stored(store):
    store.append([])
    views = Views(store.layout)

    def is_seen(name):
        store.append_beside([overlay(name)])
        return (name,) in frame(store, views.session, NAMES).rows()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_seen, "abcdefgh"))
