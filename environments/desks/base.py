"""What every desk offers."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from ...warehouse.errors import Fault
from ..git import check_paths, make_patch
from ..patches import PatchError
from ..stopping import Stopped, stopping
from ..trees import Tree

_UNTRACKED = "?? ./\n"


class FileProblem(Exception):
    """A file cannot be read or written. The message is for the agent."""


class Unreadable(Exception):
    """The agent has left its tree in a state from which no patch can be made."""


@dataclass(frozen=True)
class Ran:
    status: int | None
    output: str
    ending: str | None = None  # completes "it ...", for a command that was cut short


class Clock:
    """Counts a desk's working time. Desks take turns, so that a crowd slows no one's command."""

    def __init__(self, turns: threading.Semaphore) -> None:
        self._turns, self.seconds = turns, 0.0

    @contextmanager
    def turn(self, *, counted: bool) -> Iterator[None]:
        while not self._turns.acquire(timeout=0.2):
            if stopping.is_set():
                raise Stopped
        began = time.monotonic()
        try:
            yield
        finally:
            self.seconds += (time.monotonic() - began) * counted
            self._turns.release()


class Desk(Protocol):
    clock: Clock

    @property
    def base(self) -> str | None:
        """The commit that the episode began on."""
        ...

    def run(self, command: str, seconds: float) -> Ran: ...

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

    def changes(self) -> tuple[str, ...] | None:
        """The files that have changed since the last call, or None if that is not watched."""
        ...

    def patch(self) -> bytes:
        """From the start tree to the tree as it stands, whatever has been committed."""
        ...


def patch_between(before: Tree, after: Tree) -> bytes:
    """A name that git or the file system refuses is the agent's doing, and no fault of ours."""
    try:
        check_paths({path for path, file in after.items() if before.get(path) != file})
        return make_patch(before, after)
    except PatchError as error:
        raise Unreadable(f"No patch can hold them, since {error}") from None
    except (Fault, OSError) as error:
        if cause := re.search(
            r"(?i)invalid path.*|name too long|does not have a commit", str(error)
        ):
            raise Unreadable(f"git cannot hold one of its files: {cause[0][:200]}") from None
        raise


def git_state(desk: Desk) -> tuple[str | None, tuple[str, ...] | None, str | None]:
    """The branch, the new commits' messages and the status. Without git they are not known.

    An agent that has wrecked its repository has no branch, and nothing is committed.
    """

    def ask(arguments: str) -> str | None:
        ran = desk.run(f"git --no-pager -c color.ui=never {arguments} 2>/dev/null", 30)
        return ran.output if ran.status == 0 else None

    if desk.base is None:
        return None, None, None
    if (branch := ask("rev-parse --abbrev-ref HEAD")) is None:
        has_git = desk.run("command -v git", 30).status == 0
        return ("", (), _UNTRACKED) if has_git else (None, None, None)
    listing = "log --reverse --format=%B%x1e"
    if (log := ask(f"{listing} {desk.base}..HEAD")) is None:
        log = ask(listing) or ""  # the first commit is gone
    status = ask("status --porcelain --untracked-files=normal")
    commits = tuple(text.strip() for text in log.split("\x1e")[:-1])
    return branch.strip(), commits, _UNTRACKED if status is None else status
