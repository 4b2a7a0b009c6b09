"""The job that starts the services which a repository's tests need."""

from __future__ import annotations

import os
import subprocess

from .supervisor import Emit, Event


def run(job: Event, emit: Emit) -> None:
    """They print to a file of their own, or that would show in the output of later jobs."""
    with open(os.path.join(os.environ["TMPDIR"], "services.log"), "a+b") as log:
        for command in job["commands"]:
            emit({"command": command})
            if subprocess.call(command, shell=True, stdout=log, stderr=log, start_new_session=True):
                log.seek(max(0, os.fstat(log.fileno()).st_size - 2000))
                emit({"failed": log.read().decode(errors="replace")})
                return
