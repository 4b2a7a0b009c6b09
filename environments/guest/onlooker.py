"""A pytest plugin for a Harbor task's own script. It notes what pytest is given, and what passes.

It is loaded by itself, as a top-level module, from the folder that holds its orders and its notes.
"""

from __future__ import annotations

import atexit
import json
import os
import shutil
import tempfile
from typing import Any

_HOME = os.path.dirname(os.path.abspath(__file__))
_WORKDIR = os.environ.get("TASKMILL_WORKDIR", "")

_passed: dict[tuple[str, str], bool] = {}
_files: dict[str, str] = {}


def _lend(solved: str) -> None:
    """The solution's files are in the tree for as long as pytest runs, and for nothing else."""
    for top, _, names in os.walk(solved):
        for source in (os.path.join(top, name) for name in names):
            target = os.path.join(_WORKDIR, os.path.relpath(source, solved))
            if os.path.exists(target):
                kept = shutil.copy(target, tempfile.mkdtemp())
                atexit.register(shutil.copyfile, kept, target)
            else:
                atexit.register(os.remove, target)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(source, target)


def pytest_collection_finish(session: Any) -> None:
    _files.update((item.nodeid, str(item.fspath)) for item in session.items)


def pytest_runtest_logreport(report: Any) -> None:
    key = (_files.get(report.nodeid, ""), report.nodeid.partition("::")[2])
    _passed[key] = _passed.get(key, True) and report.passed and not hasattr(report, "wasxfail")


def pytest_sessionfinish() -> None:
    notes = tempfile.mkdtemp(prefix="run-", dir=_HOME)
    others = shutil.ignore_patterns(".git", "__pycache__", "*venv", "node_modules")
    shutil.copytree(_WORKDIR, os.path.join(notes, "tree"), symlinks=True, ignore=others)
    with open(os.path.join(notes, "passed.json"), "w") as file:
        json.dump([key for key, has_passed in _passed.items() if has_passed], file)


if _WORKDIR:
    _lend(os.path.join(_HOME, "solved"))
