"""The job that runs a source's own test command, and hands back the reports that it wrote."""

from __future__ import annotations

import glob
import os
import subprocess
import sys
import tempfile

from .supervisor import Emit, Event


def run(job: Event, emit: Emit) -> None:
    link_installed(job["installed"])
    report = os.path.join(tempfile.mkdtemp(), "junit.xml")
    search = f"{os.getcwd()}/node_modules/.bin:{os.environ['PATH']}"
    variables = {**os.environ, "JUNIT_XML": report, "PATH": search, "CI": "true", "NO_COLOR": "1"}
    emit({"status": subprocess.call(job["command"], shell=True, env=variables)})
    # Some runners write a folder, with a report for each file.
    for path in (report, *sorted(glob.glob(f"{glob.escape(report)}/**/*.xml", recursive=True))):
        if os.path.isfile(path):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                emit({"report": file.read().replace(f"{os.getcwd()}/", "")})


def link_installed(paths: list[str]) -> None:
    for path in paths:
        _link(os.path.join(os.environ.get("TASKMILL_RUNTIME", sys.prefix), "installed", path), path)


def _link(target: str, path: str) -> None:
    """A folder is made of links, so that tools can keep their caches in it."""
    if os.path.isdir(target) and not os.path.lexists(path):
        os.makedirs(path)
        for name in os.listdir(target):
            os.symlink(os.path.join(target, name), os.path.join(path, name))
    elif not os.path.lexists(path):
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
        os.symlink(target, path)
