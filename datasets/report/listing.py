"""The lists and details that the page's script shows, most notable first, while there is room."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from duckdb import DuckDBPyConnection

from ...warehouse.query import fetch, named_query
from .blocks import Block, Queue, Spool, detail_blocks, list_block
from .cleaning import Cleaner, without_folders
from .conversations import conversation

# Of the room that is left at its turn, the most that each list takes.
_LISTS = {"offenders": 0.15, "findings": 0.15, "tasks": 0.6}
_LIST_CHARACTERS = 300
_ROLLOUTS_OF_A_TASK = 120
_LONG_TEXTS = ("statement", "reference_patch", "reference_text")
_SHOWN_CHARACTERS, _SHORT_CHARACTERS = 60_000, 4000
# More is read than is shown, so that no secret is cut in two before it is masked.
_READ_CHARACTERS = 200_000
_TASKS_AT_ONCE, _ROLLOUTS_AT_ONCE = 2000, 500
_LEAST_BYTES_OF_A_ROLLOUT = 40


@dataclass
class Detailed:
    tasks: int = 0
    rollouts: int = 0


def make_lists(connection: DuckDBPyConnection, since: datetime | None) -> None:
    """As temporary tables, which most of the report's queries read."""
    for name in ("offenders", "findings", "tasks"):
        connection.execute(named_query(f"report/make_{name}"), {"since": since})
    connection.execute(named_query("report/make_rollouts"), {"most": _ROLLOUTS_OF_A_TASK})


def write_data(
    connection: DuckDBPyConnection, spool: Spool, cleaner: Cleaner, notable: int, total: int
) -> Detailed:
    for name, share in _LISTS.items():
        spool.fill(Queue(_list_blocks(connection, name, cleaner)), share)
    done = Detailed()

    def add_rollouts(first: int, last: int, share: float) -> None:
        rollouts = _rollouts(connection, first, last, spool.room, cleaner)
        done.rollouts += spool.fill(Queue(detail_blocks("rollout", rollouts)), share)

    add_rollouts(0, 0, 0.1)
    for first, last in ((1, notable), (notable + 1, total)):
        tasks = Queue(detail_blocks("task", _tasks(connection, first, last, cleaner)))
        # Most of the room goes to tasks, then their rollouts take what they need, and so on.
        while done.tasks < last:
            if not (added := spool.fill(tasks, 0.7) or spool.fill(tasks, 1)):
                return done
            add_rollouts(done.tasks + 1, done.tasks + added, 1)
            done.tasks += added
    return done


def _list_blocks(connection: DuckDBPyConnection, name: str, cleaner: Cleaner) -> Iterator[Block]:
    reader = connection.sql(named_query(f"report/list_{name}")).to_arrow_reader(10_000)
    size = 100  # at first, so that a small file lists something
    for batch in reader:
        while len(batch):
            columns = batch.slice(0, size).to_pydict()
            for column, values in columns.items():
                if any(isinstance(value, str) for value in values):
                    short = {v: v and cleaner.start(v, _LIST_CHARACTERS) for v in set(values)}
                    columns[column] = [short[value] for value in values]
            yield list_block(name, columns)
            batch, size = batch.slice(size), min(2 * size, 5000)


def _rows(connection: DuckDBPyConnection, name: str, **given: Any) -> Iterator[dict[str, Any]]:
    """A few at a time, since one may be large."""
    for batch in connection.sql(named_query(f"report/{name}"), params=given).to_arrow_reader(50):
        yield from batch.to_pylist()


def _tasks(
    connection: DuckDBPyConnection, first: int, last: int, cleaner: Cleaner
) -> Iterator[tuple[str, Any]]:
    limits = {"longest": _READ_CHARACTERS, "most": _ROLLOUTS_OF_A_TASK}
    for start in range(first, last + 1, _TASKS_AT_ONCE):
        end, found = min(last, start + _TASKS_AT_ONCE - 1), {}
        for row in _rows(connection, "task_details", first=start, last=end, **limits):
            row["title"] = cleaner.start(row["title"], _LIST_CHARACTERS)
            for rollout in row["rollouts"] or ():
                _hide_folders(rollout)
            place, texts = row.pop("place"), {name: row.pop(name) for name in _LONG_TEXTS}
            found[place] = cleaner.value(row, _SHORT_CHARACTERS)
            found[place] |= cleaner.value(texts, _SHOWN_CHARACTERS)
        yield from ((found[place]["task_id"], found.pop(place)) for place in sorted(found))


def _rollouts(
    connection: DuckDBPyConnection, first: int, last: int, room: int, cleaner: Cleaner
) -> Iterator[tuple[str, Any]]:
    most = room // _LEAST_BYTES_OF_A_ROLLOUT
    due = fetch(connection, "report/due_rollouts", first=first, last=last, most=most)
    for start in range(0, len(due), _ROLLOUTS_AT_ONCE):
        ids = [row["rollout_id"] for row in due[start : start + _ROLLOUTS_AT_ONCE]]
        found, episodes = {}, {}
        for row in _rows(connection, "rollout_details", ids=ids, longest=_READ_CHARACTERS):
            for graded in (row, *(row["verdicts"] or ())):
                _hide_folders(graded)
            episodes[row["rollout_id"]] = row.pop("episode_id")
            found[row["rollout_id"]] = cleaner.value(row, _SHOWN_CHARACTERS)
        talks = _conversations(connection, [*filter(None, episodes.values())], cleaner)
        for name in ids:
            rollout = found.pop(name) | {"conversation": talks.get(episodes[name], [])}
            yield rollout["rollout_id"], rollout


def _hide_folders(graded: dict[str, Any]) -> None:
    if graded["outcome"] == "error" and graded["reason"]:
        graded["reason"] = without_folders(graded["reason"])


def _conversations(
    connection: DuckDBPyConnection, episodes: Sequence[str], cleaner: Cleaner
) -> dict[str, Any]:
    found = {
        row["episode_id"]: conversation(row["messages"], (), cleaner)
        for row in _rows(connection, "transcripts", ids=episodes)
    }
    rest = [name for name in episodes if not found.get(name)]
    steps = _rows(connection, "steps", ids=rest, longest=_READ_CHARACTERS) if rest else ()
    for name, own in itertools.groupby(steps, lambda step: step["episode_id"]):
        found[name] = conversation(None, list(own), cleaner)
    return found
