"""Where things lie in a workspace, and which format it has."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .drafts import drafting
from .errors import BadInput

FORMAT_VERSION = 1
MARKER = "taskmill-workspace.json"
SETTINGS_FILE = "taskmill.toml"
_DAMAGED = (ValueError, KeyError, TypeError, OverflowError)


@dataclass(frozen=True)
class Layout:
    """No stored row names the root, so a workspace can be moved."""

    root: Path

    @property
    def tables(self) -> Path:
        """For people. A reader takes a `generations.Hold` instead."""
        return self.root / "tables"

    @property
    def generations(self) -> Path:
        return self.root / "generations"

    @property
    def data_folders(self) -> tuple[Path, ...]:
        """Every part that a query opens lies in one of these."""
        return self.tables, self.generations

    @property
    def database(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def clock(self) -> Path:
        """Locked for the length of one append. It holds the number of the last."""
        return self.root / ".append.lock"

    @property
    def writer_lock(self) -> Path:
        return self.root / ".writer.lock"

    @property
    def schedule_lock(self) -> Path:
        """Locked while `taskmill schedule` serves this workspace."""
        return self.root / ".schedule.lock"

    @property
    def environments(self) -> Path:
        return self.root / "environments"

    @property
    def cache(self) -> Path:
        """Holds only what is made again on demand."""
        return self.root / "cache"

    @property
    def exports(self) -> Path:
        return self.root / "exports"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def exists(self) -> bool:
        return (self.root / MARKER).is_file()

    def mark(self) -> None:
        """The last step in making a workspace. Until then no reader finds one here."""
        with publishing(self.root / MARKER) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION}) + "\n")

    def check_usable(self) -> None:
        """For a workspace, or a place for one. A folder with other contents is refused."""
        names = set(os.listdir(self.root)) if self.root.is_dir() else set()
        if self.exists():
            self.check()
            return
        if self.writer_lock.name in names:  # its making is under way, or was cut short
            names -= {folder.name for folder in self.data_folders}
        is_file = self.root.exists() and not self.root.is_dir()
        if is_file or any(name != SETTINGS_FILE and not name.startswith(".") for name in names):
            raise BadInput(
                f"{self.root} holds other files and is not a taskmill workspace. "
                "Pass -w with a new or empty folder."
            )

    def refuse_newer(self) -> None:
        """Before anything else is looked at, such as settings that this version may not know."""
        with suppress(OSError, *_DAMAGED):
            if (found := self._format()) > FORMAT_VERSION:
                raise BadInput(
                    f"{self.root} has workspace format {found}, and this taskmill reads up to "
                    f"format {FORMAT_VERSION}. Upgrade taskmill."
                )

    def _format(self) -> int:
        return int(json.loads((self.root / MARKER).read_bytes())["format"])

    def check(self) -> None:
        if not self.exists():
            raise BadInput(
                f"There is no workspace at {self.root}. "
                "Make one with `taskmill run` or `taskmill add SOURCE`, or name another with -w."
            )
        marker = self.root / MARKER
        try:
            found = self._format()
        except _DAMAGED as error:
            raise BadInput(
                f'{marker} is damaged. Restore it; it holds only {{"format": {FORMAT_VERSION}}}.'
            ) from error
        if found > FORMAT_VERSION:
            self.refuse_newer()


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder that appears whole or not at all."""
    with drafting(target.parent) as folder:
        draft = folder / "draft"
        yield draft
        if draft.is_file():
            sync(draft)
        os.replace(draft, target)


def point(link: Path, target: Path) -> None:
    """Make or change a link at one stroke. It is relative, and so survives a move."""
    way = target.relative_to(link.parent)
    if not link.is_symlink() or link.readlink() != way:
        with publishing(link) as draft:
            draft.symlink_to(way)


def sync(path: Path) -> None:
    """Have a file's bytes, or a folder's names, on the disk."""
    opened = os.open(path, os.O_RDONLY)
    try:
        os.fsync(opened)
    finally:
        os.close(opened)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold an exclusive lock that dies with its process. Raises BlockingIOError if not waiting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


@contextmanager
def folder_locked(folder: Path, how: int) -> Iterator[None]:
    """`how` is as for `flock`. It needs no permission to write."""
    opened = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(opened, how)
        yield
    finally:
        os.close(opened)


def require_makeable(path: Path) -> None:
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise BadInput(f"{path} cannot be made, because {file} is a file. Name another place.")


def require_vacant(folder: Path) -> None:
    require_makeable(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is already there and not an empty folder. Name a new one.")
