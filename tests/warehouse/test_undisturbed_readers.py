"""A second process queries without pause, and sees no error and no wrong count."""

import threading
import time
from bisect import bisect
from contextlib import contextmanager
from itertools import accumulate, count

import pytest
from helpers import context_of, copy_of, rows, taskmill
from stores import compacted_copy, generations
from watching import Watcher

from taskmill.warehouse import compaction
from taskmill.warehouse import records as r
from taskmill.warehouse.parts import merged_name
from taskmill.warehouse.store import Store

pytestmark = pytest.mark.system

SIZE = 5
GRADED = """
select count(*), count(distinct rollout_id), count(success), count(*) filter (success)
from graded_rollouts
"""
VIEWS = {"tasks": "task_id", "rollouts": "rollout_id", "overlays": "overlay_id"}
COUNTS = "from " + ", ".join(
    f"(select count(*) as {view}, count(distinct {key}) as {key}s from {view})"
    for view, key in VIEWS.items()
)
WRITING_STAGES = ("grow", "overlay", "rollout")  # those that add to the views above
SETTINGS = """
sources = ["pypi:tally==1.0"]
[pool]
seed_tasks = 2
[rollouts]
prompts = 2
group_size = 2
"""


def batch(number):
    """Five passes, of which one cheated, in three tables and in the order of live training."""
    ids = [f"{number}/{index}" for index in range(SIZE)]
    cheat = {"kind": "cheat", "evidence": "{}", "task_id": "t", "verifier_version": 1}
    graded = {"verifier_version": 1, "attempt": 1, "grader_version": 1, "reason": "", "seconds": 0}
    shared = {"group_id": str(number), "task_id": "t", "checkpoint": "c", "patch": b""}
    shared |= {"overlay_id": None, "effort": "low", "shown_version": 1}
    return [
        r.Finding(finding_id=ids[0], rollout_id=ids[0], **cheat),
        *(r.Verdict(rollout_id=name, outcome="pass", **graded) for name in ids),
        *(r.Rollout(rollout_id=name, group_index=at, **shared) for at, name in enumerate(ids)),
    ]


@contextmanager
def appending(workspace):
    """As `serve` does. Yields when each batch was begun, and when it was stored."""
    store, begun, done, stop = Store(context_of(workspace).layout), [], [], threading.Event()

    def append():
        for number in count():
            begun.append(time.time())
            store.append_beside(batch(number))
            done.append(time.time())
            if stop.wait(0.04):
                return

    (thread := threading.Thread(target=append)).start()
    try:
        yield begun, done
    finally:
        stop.set()
        thread.join()
    assert len(begun) == len(done)


def wrong(watcher, begun, done):
    """A right answer has whole batches: all that were stored before it, and none begun after it.

    No rollout is there twice, each has its verdict, and no cheat counts as a success.
    """
    found = []
    for seen in list(watcher.seen):
        batches = range(bisect(done, seen["began"]), bisect(begun, seen["ended"]) + 1)
        if seen.get("row") not in ([SIZE * n] * 3 + [(SIZE - 1) * n] for n in batches):
            found.append(seen)
    return found


def never_decreases(watcher):
    columns = zip(*(seen["row"] for seen in watcher.seen), strict=True)
    return all(list(column) == sorted(column) for column in columns)


@pytest.fixture
def workspace(once, tmp_path):
    made = compacted_copy(once, tmp_path / "workspace")
    names = ("source", "repo_id", "environment_id", "kind", "shape")
    context_of(made).store.append([r.Task(task_id="t", keys=(), **dict.fromkeys(names, ""))])
    return made


def test_during_appends_and_repeated_compactions(workspace):
    with Watcher(workspace.root, GRADED) as watcher, appending(workspace) as (begun, done):
        merges = 0
        while merges < 3 or len(watcher.seen) < 15:
            merges += "rollouts" in workspace.compact().tables
    assert wrong(watcher, begun, done) == []
    assert never_decreases(watcher)
    assert {seen[-1]["row"][0] for seen in watcher.by_way().values()} == {SIZE * len(done)}
    workspace.compact()
    assert len(generations(workspace)) == 1


def test_merging_within_the_folder_is_caught(workspace, tmp_path):
    def compact_naively(table):
        if len(parts := sorted(table.glob("*.parquet"))) > 1:
            compaction._merge(parts, draft := tmp_path / "draft")
            draft.rename(table / merged_name(parts[0].name, parts[-1].name))
            for part in parts:
                part.unlink()

    deadline = time.monotonic() + 120
    with Watcher(workspace.root, GRADED) as watcher, appending(workspace) as times:
        while not wrong(watcher, *times) and time.monotonic() < deadline:
            compact_naively(workspace.root / "tables/rollouts")
            time.sleep(0.05)
    assert wrong(watcher, *times)


def test_during_a_refresh_which_ends_with_a_compaction(built, tmp_path):
    workspace = copy_of(built, tmp_path / "workspace")
    (tmp_path / "taskmill.toml").write_text(SETTINGS)
    workspace.compact()
    before = generations(workspace)
    with Watcher(workspace.root, COUNTS) as watcher:
        done = taskmill("run", *(f"--only={stage}" for stage in WRITING_STAGES), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert generations(workspace)[-1] not in before
    assert len(list(workspace.root.glob("tables/tasks/*.parquet"))) == 1
    assert [seen for seen in watcher.seen if "error" in seen] == []
    assert never_decreases(watcher)
    for at, view in enumerate(VIEWS):
        # The rows of one append share their `created_at`, which tells the sizes that there were.
        appends = rows(
            workspace, f"select count(*) from {view} group by created_at order by created_at"
        )
        sizes = list(accumulate((size for (size,) in appends), initial=0))
        for seen in watcher.by_way().values():
            counts = [one["row"][2 * at : 2 * at + 2] for one in seen]
            assert all(every == distinct and every in sizes for every, distinct in counts)
            assert counts[0][0] == 0 < counts[-1][0] == sizes[-1]
