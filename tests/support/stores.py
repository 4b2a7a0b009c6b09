"""Small stores for the tests of compaction and of `warehouse.duckdb`."""

import shutil

import duckdb
from helpers import context_of

from taskmill.api import Workspace
from taskmill.warehouse.records import Overlay

NAMES = "select string_agg(overlay_id, '' order by created_at) from stored.overlays"


def overlay(name):
    return Overlay(overlay_id=name, task_id="t", constraints=())


def add(workspace, names):
    """A part for each."""
    store = context_of(workspace).store
    with store.writing():
        for name in names:
            store.append([overlay(name)])


def names(connection):
    return connection.execute(NAMES).fetchone()[0]


def stored(workspace):
    return "".join(context_of(workspace).store.values(Overlay, "overlay_id"))


def generations(workspace):
    return sorted(path.name for path in (workspace.root / "generations").iterdir())


def opened(workspace, read_only=True):
    return duckdb.connect(workspace.root / "warehouse.duckdb", read_only=read_only)


def compacted_copy(once, folder):
    """It has the overlay `a` and a `warehouse.duckdb`, which is slow to make the first time."""

    def make(root):
        add(workspace := Workspace(root), "a")
        workspace.compact()

    shutil.copytree(once("compacted", make).root, folder, symlinks=True)
    return Workspace(folder)
