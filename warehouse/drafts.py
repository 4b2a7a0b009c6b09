"""Folders in which something is made before it appears. Those that a kill has left are removed."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .disks import writing_in

DRAFT = ".draft-"
_OURS = f"{DRAFT}taskmill-"  # an export's draft lies among the user's own files


@contextmanager
def drafting(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent`. It is locked for as long as it is in use."""
    parent.mkdir(parents=True, exist_ok=True)
    sweep_drafts(parent)
    with writing_in(parent), ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix=_OURS, dir=parent)
        while not _hold(folder, stack):  # another process has swept it in that instant
            folder = tempfile.mkdtemp(prefix=_OURS, dir=parent)
        try:
            yield Path(folder)
        finally:
            _remove(folder)


def discard(folder: Path) -> None:
    """It is made a draft first, so that a kill leaves it whole or known to be rubbish."""
    with drafting(folder.parent) as draft:
        if folder.exists():  # or it was a draft itself, and has just been swept
            folder.rename(draft / "gone")


def sweep_drafts(parent: Path) -> None:
    """Remove the drafts that no live process has."""
    with suppress(OSError):
        for name in (name for name in os.listdir(parent) if name.startswith(_OURS)):
            with suppress(OSError), ExitStack() as stack:
                _lock(folder := os.path.join(parent, name), stack)
                _remove(folder)


def _hold(folder: str, stack: ExitStack) -> bool:
    try:
        _lock(folder, stack)
    except (FileNotFoundError, BlockingIOError):
        return False
    except OSError:  # where a folder cannot be locked, as on NFS, it cannot be swept either
        return True
    return os.path.isdir(folder)


def _lock(folder: str, stack: ExitStack) -> None:
    opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    stack.callback(os.close, opened)
    fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):  # some package managers leave their folders read-only
        for top, folders, _ in os.walk(folder):
            for inner in (os.path.join(top, name) for name in folders):
                if not os.path.islink(inner):
                    os.chmod(inner, stat.S_IRWXU)
        shutil.rmtree(folder)
