"""A desk in an imported task's own image."""

import shlex
import uuid

from ..endings import ENDINGS
from ..git import ignored_paths
from ..sandboxes.containers import SET_PATH, Container
from ..tree_limits import BadTree
from ..trees import File, Tree
from .base import Clock, FileProblem, Ran, Unreadable, patch_between

_OUTPUT_BYTES, _MAX_FILE_KB = 1 << 20, 8 << 10
# Given the terminal, programs would page, colour and wait for input.
_PLAIN = (
    'o=$(mktemp); {limit} "$(command -v bash || echo sh)" -c {command} </dev/null >"$o" 2>&1; '
    's=$?; tail -c {size} "$o"; rm -f "$o"; exit $s'
)


class ContainerDesk:
    def __init__(self, box: Container, start: Tree, clock: Clock) -> None:
        self._box, self._start, self.clock = box, start, clock
        status, head = box.run("git rev-parse HEAD", 30)
        self.base = head.strip() if status == 0 else None

    def run(self, command: str, seconds: float) -> Ran:
        limit = f"$(command -v timeout >/dev/null && echo timeout -s KILL {seconds:g})"
        line = _PLAIN.format(limit=limit, command=shlex.quote(command), size=_OUTPUT_BYTES)
        with self.clock.turn(counted=True):
            status, output = self._box.run(
                SET_PATH + line, seconds + 5, log_bytes=2 * _OUTPUT_BYTES
            )
        output = output.replace("\r\n", "\n")
        if status in (None, 137):
            return Ran(None, output, f"{ENDINGS['timeout']}, or takes too much memory")
        return Ran(status, output)

    def read(self, path: str) -> bytes:
        """By way of a copy, so that links and permissions are as the image's user has them."""
        copy, name = self._spare(), shlex.quote(path)
        check = f'[ ! -e {name} ] || [ -f {name} ] || {{ echo "Not a regular file"; exit 1; }}'
        self._must(f"{check}; ulimit -f {2 * _MAX_FILE_KB}; cat -- {name} > {copy}")
        data = self._box.read_files([copy])[copy].data
        self._box.run(f"rm -f {copy}", 30)
        return data

    def write(self, path: str, data: bytes) -> None:
        copy, name = self._spare(), shlex.quote(path)
        self._box.write("/", {copy.lstrip("/"): File(data)})
        try:
            self._must(f'mkdir -p -- "$(dirname -- {name})" && cat {copy} > {name}')
        finally:
            self._box.run(f"rm -f {copy}", 30, user="0")

    def changes(self) -> None:
        return None

    def patch(self) -> bytes:
        try:
            after = self._box.working_tree()
        except BadTree as error:  # the start tree could be read
            raise Unreadable(str(error)) from None
        ignored = ignored_paths(self._start, after.keys() - self._start.keys())
        return patch_between(self._start, {p: f for p, f in after.items() if p not in ignored})

    def _spare(self) -> str:
        return f"/tmp/{uuid.uuid4().hex}"

    def _must(self, command: str) -> None:
        if (ran := self.run(command, 60)).status != 0:
            raise FileProblem(ran.output.strip().rpartition(": ")[2] or "It cannot be done")
