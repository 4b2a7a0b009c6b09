"""Reads other harnesses' rollouts. Each format is told by its fields."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

from ...environments.pools.fields import Unreadable
from ...environments.pools.rows import Broken, Keyed, read_rows
from ...warehouse.records import BadRow
from . import atif, mini, openhands, own, samples, sweagent, swebench
from .fields import Row, Source, is_instance
from .trajectories import ReportedVerdict, Trajectory

__all__ = ["Found", "ReportedVerdict", "Trajectory", "read_rollouts"]

Rows = Sequence[tuple[str, Any]]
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


@dataclass(frozen=True)
class Found:
    trajectories: list[Trajectory] = field(default_factory=list)
    verdicts: list[ReportedVerdict] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)


def read_rollouts(path: Path, rows: Rows, tools: Mapping[str, str]) -> Found | None:
    """None if the file holds no rollouts or verdicts. `tools` maps a tool's name to its kind."""
    if atif.is_side_file(path):
        return None
    source, found = Source(path, tools), Found()
    rows = [pair for place, row in rows for pair in _unwrapped(place, row)]
    parsed = [row for _, row in rows if isinstance(row, dict)]
    usual = next(filter(None, map(_reader, parsed)), None)
    if usual is None and any(map(openhands.is_event, parsed)):
        return _read_list(openhands.read_events, rows, source)
    if usual is None and any(mini.is_message(row) and mini.is_reply(row) for row in parsed):
        return _read_list(mini.read_messages, rows, source)
    if usual is None and not _is_damaged(path, rows):
        return None
    for place, row in rows or [("line 1", Broken("The file is empty."))]:
        read = _reader(row) if isinstance(row, dict) else None
        _keep(found, place, read or _refusal(usual), row, source)
    return found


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


def _is_damaged(path: Path, rows: Rows) -> bool:
    """Whether a file with no row of any known format was meant to have some."""
    if re.search(r"\.traj(\.json)?(\.gz)?$|_eval_results\.json$", path.name):
        return True
    if any(isinstance(row, dict) and _TASK_MARKS & row.keys() for _, row in rows):
        return False
    return any(isinstance(row, Broken) and _MARKS.search(row.text) for _, row in rows)


def _keep(found: Found, place: str, read: Reader, row: Any, source: Source) -> None:
    try:
        for item in _storable(list(read(row, source))):
            if isinstance(item, Trajectory):
                found.trajectories.append(item)
            else:
                found.verdicts.append(item)
    except (Unreadable, RecursionError) as error:
        reason = str(error) if isinstance(error, Unreadable) else "It is nested too deeply."
        found.bad_rows.append(_storable(BadRow(file=str(source.path), place=place, reason=reason)))


def _read_list(read: Reader, rows: Rows, source: Source) -> Found | None:
    """The rows are the messages or events of one run, so a bad one spoils it."""
    path, found = source.path, Found()
    if len(rows) == 1 and path.absolute().parent.name == "events":
        # OpenHands keeps a conversation as a file for each event. The first stands for them all.
        names = filter(None, (_EVENT_FILE.fullmatch(file.name) for file in path.parent.iterdir()))
        files = sorted((int(name[1]), name[0]) for name in names)
        if path.name in (name for _, name in files[1:]):
            return None
        if files and files[0][1] == path.name:
            rows = _events(path.parent, files)
    elif _is_left_open(path):
        rows = [*rows, ("the end", Broken("The file is cut short: its list is not closed."))]
    bad = next(((place, row) for place, row in rows if not isinstance(row, dict)), None)
    if bad:
        _keep(found, bad[0], _refusal(None), bad[1], source)
    else:
        _keep(found, rows[0][0], read, [row for _, row in rows], source)
    return found


def _events(folder: Path, files: list[tuple[int, str]]) -> Rows:
    rows = []
    for expected, (number, name) in enumerate(files):
        events = [row for _, row in read_rows(folder / name)]
        if number != expected or not events:
            return [(name, Broken(f"The conversation's event {expected} is missing."))]
        rows += [(name, event) for event in events]
    return rows


def _is_left_open(path: Path) -> bool:
    """A list that is cut between two items gives rows that are all whole."""
    data = path.read_bytes().strip(b"\xef\xbb\xbf\xff\xfe\x00\x1a \t\r\n")
    return data.startswith(b"[") and not data.endswith(b"]")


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
