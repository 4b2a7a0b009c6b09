"""The job that runs a shell command. What it prints is the job's log."""

from __future__ import annotations

import subprocess

from .supervisor import Emit, Event


def run(job: Event, emit: Emit) -> None:
    emit({"status": subprocess.call(job["command"], shell=True)})
