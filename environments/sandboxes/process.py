"""A plain child process with a throwaway home and working folder. It isolates nothing."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ...warehouse.disks import free_bytes
from ...warehouse.errors import Fault
from ..leftovers import temporary_folder
from .base import GUEST, Channel, Plan, spawn

_ROOM_MB = 16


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
        with temporary_folder(ignore_cleanup_errors=True) as folder:
            scratch = os.path.realpath(folder)
            with spawn(command, plan.variables(str(plan.runtime), scratch), scratch) as channel:
                yield _OnHostDisk(channel.link, channel.errors, scratch)


class _OnHostDisk(Channel):
    """A test that fails for want of room must not be taken for a verdict on the code."""

    def send(self, data: bytes) -> None:
        self._require_room()
        super().send(data)

    def receive(self, seconds: float) -> bytes:
        try:
            return super().receive(seconds)
        finally:
            self._require_room()

    def _require_room(self) -> None:
        if free_bytes(self.scratch) < _ROOM_MB << 20:
            raise Fault(
                f"{os.path.dirname(self.scratch)}: {os.strerror(errno.ENOSPC)}. The process "
                f"sandbox needs {_ROOM_MB} MB there, or another folder in TMPDIR."
            )
