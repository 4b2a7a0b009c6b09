"""Reads other harnesses' rollouts. Each format is told by its fields."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ...environments.pools.fields import Unreadable
from ...environments.pools.json_rows import too_deep, too_large
from ...environments.pools.rows import (
    Broken,
    Keyed,
    Rows,
    fault_of_list,
    read_rows,
    too_many_bad_rows,
)
from ...warehouse.limits import MAX_BAD_ROWS, MAX_ROW_BYTES
from ...warehouse.records import BadRow
from . import atif, mini, openhands, own, samples, sweagent, swebench
from .fields import Row, Source, is_instance
from .trajectories import ReportedVerdict, Trajectory

__all__ = ["ReportedVerdict", "Trajectory", "stream_rollouts"]

Item = Trajectory | ReportedVerdict | BadRow
Reader = Callable[[Any, Source], Sequence[Trajectory | ReportedVerdict]]

# The first that knows a row reads it.
_FORMATS: list[tuple[Callable[[Row], bool], Reader]] = [
    (mini.is_mini, mini.read_mini),
    (sweagent.is_swe_agent, sweagent.read_swe_agent),
    (atif.is_atif, atif.read_atif),
    (own.is_own, own.read_own),
    (swebench.is_prediction, swebench.read_prediction),
    (openhands.is_output, openhands.read_output),
    (swebench.is_summary, swebench.read_summary),
    (swebench.is_report, swebench.read_report),
    (samples.is_sample, samples.read_sample),
]
# What gives away a file of which no row can be parsed.
_MARKS = re.compile(
    r'"(trajectory(_format)?|mini_version|exit_status|step_id|ATIF-v[\d.]+|git_patch|test_result'
    r"|submission|model_patch|patch_exists|(un)?resolved_(ids|instances)|completion|solution"
    r'|tool_call_metadata|llm_message|agent_state|instance_cost)"'
    r'|"role":\s*"assistant"|"format":\s*"taskmill"|"steps":\s*\['
)
_TASK_MARKS = {"FAIL_TO_PASS", "problem_statement", "canonical_solution", "test_list"}
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")


def stream_rollouts(path: Path, rows: Rows, tools: Mapping[str, str]) -> Iterator[Item] | None:
    """None if the file holds no rollouts or verdicts. `tools` maps a tool's name to its kind.

    It holds one row at a time. A limit on the whole file may raise BadInput midway.
    """
    if atif.is_side_file(path):
        return None
    source = Source(path, tools)
    has_events = has_replies = has_tasks = has_marks = False
    for _, row in islice(_each(rows), MAX_BAD_ROWS + 1):
        if isinstance(row, Broken):
            has_marks = has_marks or bool(_MARKS.search(row.text))
        elif isinstance(row, dict):
            if usual := _reader(row):
                return _read_each(usual, rows, source)
            has_events |= openhands.is_event(row)
            has_replies |= mini.is_message(row) and mini.is_reply(row)
            has_tasks |= not _TASK_MARKS.isdisjoint(row)
    if has_events or has_replies:
        return _read_list(openhands.read_events if has_events else mini.read_messages, rows, source)
    # With no row of any known format, it may still have been meant to have some.
    is_named = re.search(r"\.traj(\.json)?(\.gz)?$|_eval_results\.json$", path.name)
    return _read_each(None, rows, source) if is_named or (has_marks and not has_tasks) else None


def _each(rows: Rows) -> Iterator[tuple[str, Any]]:
    return (pair for place, row in rows for pair in _unwrapped(place, row))


def _read_each(usual: Reader | None, rows: Rows, source: Source) -> Iterator[Item]:
    place, bad = None, list[BadRow]()
    for place, row in _each(rows):
        read = _reader(row) if isinstance(row, dict) else None
        items = _read(place, read or _refusal(usual), row, source)
        bad += [item for item in items if isinstance(item, BadRow)]
        if len(bad) > MAX_BAD_ROWS:
            raise too_many_bad_rows(bad[0])
        yield from items
    if place is None:
        yield from _read("line 1", _refusal(None), Broken("The file is empty."), source)


def _unwrapped(place: str, row: Any) -> Rows:
    """Predictions or reports by id stay in one row if any of them is not an object."""
    items = row.items() if isinstance(row, dict) and not _reader(row) else ()
    inner = [(k, Keyed(k, v) if isinstance(v, dict) else v) for k, v in items]
    if any(
        isinstance(v, dict) and (swebench.is_prediction(v) or swebench.is_report(v))
        for key, v in inner
        if is_instance(key)
    ):
        return [(f"{place}, {key}", value) for key, value in inner]
    return list(samples.without_results(place, row))


def _reader(row: Row) -> Reader | None:
    return next((read for knows, read in _FORMATS if knows(row)), None)


def _refusal(usual: Reader | None) -> Reader:
    def refuse(row: Any, source: Source) -> list[Trajectory]:
        if isinstance(row, Broken):
            raise Unreadable(row.reason)
        if usual and isinstance(row, dict):
            usual(row, source)  # the format of the file's other rows can best say what it lacks
        raise Unreadable("It is not a rollout, a prediction, a sample or a report.")

    return refuse


def _read(place: str, read: Reader, row: Any, source: Source) -> list[Item]:
    try:
        return _storable(list(read(row, source)))
    except (Unreadable, RecursionError) as error:  # JSON within a text may be of any depth
        reason = str(error) if isinstance(error, Unreadable) else too_deep().reason
        return [_storable(BadRow(file=str(source.path), place=place, reason=reason))]


def _read_list(read: Reader, given: Rows, source: Source) -> Iterator[Item] | None:
    """The rows are the messages or events of one run, so a bad one spoils it."""
    path, fault = source.path, fault_of_list(source.path)
    rows = list(islice(_each(given), 2 if fault else None))
    if len(rows) == 1 and path.absolute().parent.name == "events":
        # OpenHands keeps a conversation as a file for each event. The first stands for them all.
        names = filter(None, (_EVENT_FILE.fullmatch(file.name) for file in path.parent.iterdir()))
        files = sorted((int(name[1]), name[0]) for name in names)
        if path.name in (name for _, name in files[1:]):
            return None
        if files and files[0][1] == path.name:
            rows = _events(path.parent, files)
    rows += [("the end", fault)] if fault else []
    if bad := next(((place, row) for place, row in rows if not isinstance(row, dict)), None):
        return iter(_read(bad[0], _refusal(None), bad[1], source))
    return iter(_read(rows[0][0], read, [row for _, row in rows], source))


def _events(folder: Path, files: list[tuple[int, str]]) -> list[tuple[str, Any]]:
    if sum((folder / name).lstat().st_size for _, name in files) > MAX_ROW_BYTES:
        return [("the folder", too_large())]
    rows = []
    for expected, (number, name) in enumerate(files):
        events = [row for _, row in islice(read_rows(folder / name), MAX_BAD_ROWS)]
        if number != expected or not events:
            return [(name, Broken(f"The conversation's event {expected} is missing."))]
        rows += [(name, event) for event in events]
    return rows


def _storable(value: Any) -> Any:
    """JSON can hold half a character, as when an output was cut. Parquet cannot."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        return type(value)(map(_storable, value))
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _storable(item) for name, item in vars(value).items()})
    return value
