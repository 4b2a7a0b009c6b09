"""Where things lie in a workspace, and which format it has."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .errors import BadInput

FORMAT_VERSION = 1
MARKER = "taskmill-workspace.json"
SETTINGS_FILE = "taskmill.toml"
_SMALL_BYTES = 2 << 20


@dataclass(frozen=True)
class Layout:
    """No stored file names the root, so a workspace can be moved."""

    root: Path

    @property
    def tables(self) -> Path:
        return self.root / "tables"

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

    def create(self) -> None:
        """Make the workspace unless it is there. A folder with other contents is refused."""
        if self.exists():
            self.check()
            return
        self.check_vacant()
        with publishing(self.root / MARKER) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION}) + "\n")

    def check_vacant(self) -> None:
        if self.root.exists() and (
            not self.root.is_dir()
            or any(
                entry.name != SETTINGS_FILE and not entry.name.startswith(".")
                for entry in self.root.iterdir()
            )
        ):
            raise BadInput(
                f"{self.root} holds other files and is not a taskmill workspace. "
                "Pass -w with a new or empty folder."
            )

    def check(self) -> None:
        if not self.exists():
            raise BadInput(
                f"There is no workspace at {self.root}. "
                "Make one with `taskmill run` or `taskmill add SOURCE`, or name another with -w."
            )
        marker = self.root / MARKER
        try:
            found = int(json.loads(marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise BadInput(
                f'{marker} is damaged. Restore it; it holds only {{"format": {FORMAT_VERSION}}}.'
            ) from error
        if found > FORMAT_VERSION:
            raise BadInput(
                f"{self.root} has workspace format {found}, and this taskmill reads up to format "
                f"{FORMAT_VERSION}. Upgrade taskmill."
            )


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder that appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        if draft.is_file():
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        os.replace(draft, target)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold an exclusive lock that dies with its process. Raises BlockingIOError if not waiting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


class Part(NamedTuple):
    """Parts never change, but a user may restore one, or move it away."""

    name: str
    size: int
    written: int


def parts_in(table: Path) -> tuple[Part, ...]:
    """In the order stored."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(table) as entries:
        for entry in (entry for entry in entries if entry.name.endswith(".parquet")):
            try:
                status = entry.stat()
            except OSError:  # whatever reads that part will name it
                found.append(Part(entry.name, 0, 0))
            else:
                found.append(Part(entry.name, status.st_size, status.st_mtime_ns))
    return tuple(sorted(found))


def is_small(parts: Iterable[Part]) -> bool:
    """Whether a table is worth keeping in memory, since opening it costs more than its rows."""
    return sum(part.size for part in parts) <= _SMALL_BYTES


def require_vacant(folder: Path) -> None:
    if file := next((parent for parent in folder.parents if parent.is_file()), None):
        raise BadInput(f"{folder} cannot be made, because {file} is a file. Name another folder.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is already there and not an empty folder. Name a new one.")
