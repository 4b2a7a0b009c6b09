"""The job that builds in the tree, and hands back the new files that match a pattern."""

from __future__ import annotations

import base64
import os
import re
import subprocess

from .supervisor import Emit, Event


def run(job: Event, emit: Emit) -> None:
    before = _files()
    # The tree has no history from which a build could take its version.
    variables = {"SETUPTOOLS_SCM_PRETEND_VERSION": job["version"] or "9999", **os.environ}
    emit({"status": subprocess.call(job["command"], shell=True, env=variables)})
    for path in sorted(_files() - before):
        if re.search(job["wanted"], path) and os.path.isfile(path):
            with open(path, "rb") as file:
                emit({"made": path, "data": base64.b64encode(file.read()).decode()})


def _files() -> set[str]:
    found = (os.path.join(top, name) for top, _, names in os.walk(os.curdir) for name in names)
    return set(map(os.path.normpath, found))
