import signal
import subprocess
import sys
from itertools import count

import pytest

from taskmill.api import Workspace
from taskmill.warehouse import appends
from taskmill.warehouse.compaction import merge_parts
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Overlay, Transcript
from taskmill.warehouse.store import Store

KILLED = """
import itertools, os, signal, sys
from pathlib import Path
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Overlay, Transcript
from taskmill.warehouse.store import Store
root, fatal, steps = Path(sys.argv[1]), int(sys.argv[2]), itertools.count(1)
def watch(event, _):
    if event in ("os.rename", "os.rmdir") and next(steps) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
rows = [Transcript(episode_id="new", messages="[]", tools=None)]
rows += [Overlay(overlay_id="new", task_id="t", constraints=())]
sys.addaudithook(watch)
Store(Layout(root)).append_beside(rows)
"""


def pair(name):
    transcript = Transcript(episode_id=name, messages="[]", tools=None)
    return [transcript, Overlay(overlay_id=name, task_id="t", constraints=())]


def names(store):
    return store.values(Transcript, "episode_id"), store.values(Overlay, "overlay_id")


def is_killed(store, step):
    status = subprocess.call([sys.executable, "-c", KILLED, store.layout.root, str(step)])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.fixture
def store(tmp_path):
    store = Store(Layout(tmp_path / "workspace"))
    store.append(pair("old"))
    return store


def test_a_kill_at_any_step_stores_every_table_or_none(tmp_path):
    seen, kept = [], []
    for step in count(1):
        store = Store(Layout(tmp_path / str(step)))
        store.append([])
        if not is_killed(store, step):
            break
        seen.append(tuple(map(len, names(store))))
        Store(store.layout).append([])
        kept.append(tuple(map(len, names(store))))
        assert not list(store.layout.tables.glob(".*"))
    assert set(seen) == {(0, 0), (1, 0), (1, 1)}
    assert kept == [(0, 0)] + [(1, 1)] * (len(kept) - 1)


def test_what_a_kill_has_left_outlasts_a_compaction_and_keeps_its_place_in_time(store):
    with store.writing():
        assert is_killed(store, 4)
        assert names(store) == (["old", "new"], ["old"])
        assert merge_parts(store.layout)
        moment = store.moment(Overlay)
        assert names(store) == (["old", "new"],) * 2
        assert store.append(pair("new") + pair("later")) == 2
    assert names(store) == (["old", "new", "later"],) * 2
    assert store.values(Overlay, "created_at")[1] == moment


def test_a_snapshot_has_what_a_kill_left_whatever_a_file_browser_put_beside_it(store, tmp_path):
    assert is_killed(store, 4)
    (waiting,) = (store.layout.tables / ".arriving").iterdir()
    for name in (".DS_Store", f"._{waiting.name}"):
        waiting.with_name(name).write_text("junk")
    assert Workspace(store.layout.root).export("warehouse", tmp_path / "out").rows["overlays"] == 2
    assert names(store) == (["old", "new"],) * 2


def test_a_part_that_cannot_be_written_keeps_the_others_out(store, monkeypatch):
    def failing(path, *rest, write=appends._write):
        if Overlay.TABLE in path.name:
            raise OSError(28, "No space left on device")
        write(path, *rest)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(appends, "_write", failing)
        store.append_beside(pair("new"))
    store.append_beside(pair("new"))
    assert names(store) == (["old", "new"],) * 2
