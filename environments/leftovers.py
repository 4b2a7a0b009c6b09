"""Temporary folders, processes and containers that go even if this process is killed.

They are put in the charge of `janitor.py`, which starts with the first of them.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..warehouse.disks import writing_in
from . import janitor


class _Janitor:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.start_afresh()

    def start_afresh(self) -> None:
        """A fork gets a janitor of its own, and must not keep its parent's waiting."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None
        self._lock, self._places = threading.Lock(), set[str]()
        self._prefix = f"taskmill-{uuid.uuid4().hex[:8]}"

    def prefix_in(self, place: str) -> str:
        """All folders there whose names start like this are in its charge."""
        if place not in self._places:
            self.tell("+" + json.dumps({"folders": os.path.join(place, self._prefix)}))
            self._places.add(place)
        return self._prefix

    def tell(self, line: str) -> None:
        # The work does not need it, so a janitor that cannot start or was killed stops nothing.
        with self._lock, suppress(OSError):
            # An exported grader runs isolated from the agent's files, and so must this.
            flags = ["-P", *["-I"] * sys.flags.isolated, *["-S"] * sys.flags.no_site]
            self._process = self._process or subprocess.Popen(
                [sys.executable, *flags, janitor.__file__],
                bufsize=0,
                cwd=os.sep,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert self._process.stdin
            self._process.stdin.write(f"{line}\n".encode())

    def dismiss(self) -> None:
        if self._process:
            self.tell(janitor.END)
            self._process.communicate()


_JANITOR = _Janitor()
os.register_at_fork(after_in_child=_JANITOR.start_afresh)
atexit.register(_JANITOR.dismiss)


@contextmanager
def temporary_folder(*, ignore_cleanup_errors: bool = False) -> Iterator[str]:
    place = tempfile.gettempdir()
    options = {"prefix": _JANITOR.prefix_in(place), "ignore_cleanup_errors": ignore_cleanup_errors}
    with writing_in(place), tempfile.TemporaryDirectory(dir=place, **options) as name:
        yield name


@contextmanager
def passing_process(process: subprocess.Popen[str]) -> Iterator[None]:
    """An error in the block ends it too, with the group that it leads."""
    with _in_charge({"process": process.pid}):
        try:
            yield
        except BaseException:
            janitor.end_process(process.pid, process.poll)
            raise


@contextmanager
def passing_container() -> Iterator[str]:
    """A name for one. The block makes the container and removes it."""
    name = f"taskmill-{uuid.uuid4().hex}"
    engine = {key: value for key, value in os.environ.items() if key.startswith("DOCKER_")}
    with _in_charge({"container": name, **engine}):
        yield name


@contextmanager
def _in_charge(charge: dict[str, object]) -> Iterator[None]:
    _JANITOR.tell(f"+{json.dumps(charge)}")
    try:
        yield
    finally:
        _JANITOR.tell(f"-{json.dumps(charge)}")
