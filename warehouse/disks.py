"""Tells a full disk from other failures, however a library or a program words it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FULL_WORDS = ("No space left on device", "Disk quota exceeded", "database or disk is full")
_NUMBERS = (errno.ENOSPC, errno.EDQUOT)


def says_full(output: str) -> bool:
    text = " ".join(output.lower().split())
    return any(words.lower() in text for words in FULL_WORDS)


@contextmanager
def writing_in(folder: str | Path) -> Iterator[None]:
    """A failed `write` names no file, and a draft's name means nothing, so the folder is named."""
    try:
        yield
    except OSError as error:
        if error.errno in _NUMBERS and str(error.filename or folder).startswith(str(folder)):
            raise OSError(error.errno, os.strerror(error.errno), str(folder)) from error
        raise


def free_bytes(place: str | Path) -> int:
    """On the disk of the nearest folder that is there."""
    path = Path(os.path.abspath(place))
    status = os.statvfs(next(folder for folder in (path, *path.parents) if os.path.isdir(folder)))
    has_no_names = status.f_files and not status.f_favail
    return 0 if has_no_names else status.f_bavail * status.f_frsize
