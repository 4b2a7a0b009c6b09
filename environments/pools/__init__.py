"""Reads other tools' pools of tasks. Each format is told by its fields."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...warehouse.errors import BadInput
from ...warehouse.limits import MAX_BAD_ROWS
from ...warehouse.records import BadRow
from .fields import Unreadable
from .functions import FunctionRow, read_function
from .harbor import HarborTask, is_harbor_task, read_harbor
from .rows import SUFFIXES, Broken, FileRows, Rows, too_many_bad_rows
from .swebench import CommitRow, read_commit

__all__ = ["CommitRow", "FunctionRow", "HarborTask", "Imported", "Pool", "read_pools"]

Imported = CommitRow | FunctionRow | HarborTask
Offer = Callable[[Path, Rows], bool]

# A row with any of these fields is in that format, if perhaps a faulty one.
_FORMATS: list[tuple[set[str], Callable[[dict[str, Any]], Imported]]] = [
    ({"FAIL_TO_PASS", "PASS_TO_PASS", "test_patch", "problem_statement"}, read_commit),
    ({"canonical_solution", "entry_point", "test_list", "assertion"}, read_function),
]
_KNOWN = "SWE-bench, SWE-Gym, SWE-rebench, SWE-smith, HumanEval, MBPP or EvalPlus"


@dataclass(frozen=True)
class Pool:
    tasks: list[Imported] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # files in a folder that hold no tasks


def read_pools(paths: Sequence[Path], offer: Offer = lambda path, rows: False) -> Pool:
    """A bad row is set aside. A named path that holds nothing at all is refused.

    Each file goes to `offer` first, which says whether it has taken it as one of rollouts.
    """
    pool = Pool()
    for path in paths:
        if not path.exists():
            raise BadInput(f"There is no file or folder {path}.")
        known, doubts, is_taken = len(pool.tasks) + len(pool.bad_rows), [], False
        for found in _places(path):
            if found.is_dir():
                _read_folder(found, pool)
            elif offer(found, rows := FileRows(found)):
                is_taken = True
            else:
                doubts += _read_file(found, rows, pool)
        if len(pool.tasks) + len(pool.bad_rows) == known and not is_taken:
            raise BadInput(
                f"{path} holds no tasks or rollouts{f' ({doubts[0]})' if doubts else ''}. Give "
                f"Harbor task folders, {_KNOWN} rows, or trajectories, predictions or samples, as "
                "JSON, JSONL, gzip, Parquet or a `datasets` folder."
            )
    return pool


def _places(path: Path) -> Iterator[Path]:
    if path.name == "task.toml":
        yield path.parent
    elif not path.is_dir() or is_harbor_task(path):
        yield path
    else:
        # Beside Arrow files, `datasets` keeps notes and caches of its own.
        is_saved = (path / "state.json").is_file()
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            is_data = (
                entry.name.lower().removesuffix(".gz").endswith(".arrow" if is_saved else SUFFIXES)
            )
            is_own = entry.name.startswith((".", "cache-")) or entry.name == "dataset_dict.json"
            if not is_own and (
                entry.is_dir(follow_symlinks=False) or is_data or is_harbor_task(Path(entry))
            ):
                yield from _places(Path(entry))


def _read_folder(folder: Path, pool: Pool) -> None:
    try:
        pool.tasks.append(read_harbor(folder))
    except (Unreadable, OSError) as error:
        pool.bad_rows.append(BadRow(file=str(folder), place="the folder", reason=str(error)))


def _read_file(path: Path, rows: Rows, pool: Pool) -> list[str]:
    """Returns why, if it is no file of tasks."""
    tasks, bad, is_pool = [], [], False
    for place, row in rows:
        try:
            if isinstance(row, Broken):
                is_pool |= any(f'"{name}"' in row.text for marks, _ in _FORMATS for name in marks)
                raise Unreadable(row.reason)
            fields = row.keys() if isinstance(row, dict) else ()
            read = next((read for marks, read in _FORMATS if marks.intersection(fields)), None)
            if read is None:
                raise Unreadable(f"It is not a row of {_KNOWN}.")
            is_pool = True
            tasks.append(read(row))
        except Unreadable as error:
            bad.append(BadRow(file=str(path), place=place, reason=str(error)))
        if len(bad) > MAX_BAD_ROWS:
            if is_pool:
                raise too_many_bad_rows(bad[0])
            break
    if not is_pool:
        pool.passed_over.append(str(path))
        return [f"{row.place}: {row.reason.removesuffix('.')}" for row in bad[:1]]
    pool.tasks.extend(tasks)
    pool.bad_rows.extend(bad)
    return []
