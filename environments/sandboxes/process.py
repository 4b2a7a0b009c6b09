"""A plain child process with a throwaway home and working folder. It isolates nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from .base import GUEST, Channel, Plan, spawn


class ProcessSandbox:
    name = "process"
    isolated = False

    def problem(self) -> str | None:
        return None

    def trial(self) -> str | None:
        return None

    @contextmanager
    def start(self, plan: Plan) -> Iterator[Channel]:
        command = [str(plan.runtime / "bin/python"), str(GUEST / "launch.py")]
        with tempfile.TemporaryDirectory(prefix="taskmill-", ignore_cleanup_errors=True) as folder:
            scratch = os.path.realpath(folder)
            with spawn(command, plan.variables(str(plan.runtime), scratch), scratch) as channel:
                yield channel
