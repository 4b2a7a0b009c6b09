"""The folder in which jobs run: fills it, and tells whether a job has left it as it was."""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
import sys
from typing import IO

_SHARED = ("/tmp", "/dev/shm")
_BYTES_FOR_A_NAME = 1024


class Scratch:
    """In an isolated sandbox it has a file system to itself, and that is cleared with it."""

    def __init__(self, root: str, isolated: bool) -> None:
        self.root = root
        os.makedirs(root, exist_ok=True)
        self._folders = [root, *(_SHARED if isolated else ())]
        self._given = set(self._entries())
        self._measured = _in_memory(_SHARED) if isolated else []
        self._stamps: dict[str, tuple[int, int, int]] = {}
        self._used_when_filled = 0

    def fill(self, listing: list[tuple[str, str, int]], data: IO[bytes]) -> None:
        """Each file is listed with its mode and size, and their contents follow one another."""
        self.clear()
        folders = {os.path.dirname(path) for path, _, _ in listing} | {"repo", "home", "tmp"}
        for folder in folders - {""}:
            os.makedirs(folder, exist_ok=True)
        for path, mode, size in listing:
            if mode == "link":
                os.symlink(data.read(size), path)
                continue
            with open(path, "wb") as file:
                file.write(data.read(size))
            if mode == "executable":
                os.chmod(path, 0o755)
        os.chdir("repo")
        sys.path_importer_cache.clear()  # Python has noted that the import roots were not there
        importlib.invalidate_caches()
        self._stamps, self._used_when_filled = _stamps(), self.used()

    def clear(self) -> None:
        os.chdir(self.root)
        for path in set(self._entries()) - self._given:
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            (shutil.rmtree if is_folder else os.remove)(path)

    def swap(self, path: str, data: bytes) -> bytes:
        """Give a file of the tree other contents, and return those that it had."""
        with open(path, "r+b") as file:
            before = file.read()
            file.seek(0)
            file.write(data)
            file.truncate()
        self._stamps[os.path.join(os.curdir, path)] = _stamp(os.lstat(path))
        return before

    def tidy(self, allowance: int) -> bool:
        """Remove the files that a job added to the tree. False if more than that has changed."""
        now = _stamps()
        for path in now.keys() - self._stamps.keys():
            with contextlib.suppress(OSError):
                os.remove(path)
                del now[path]
        return now == self._stamps and self.used() - self._used_when_filled < allowance

    def names(self) -> set[str]:
        """Of everything that it holds."""
        walks = (found for folder in self._folders for found in os.walk(folder))
        return {os.path.join(top, name) for top, *names in walks for some in names for name in some}

    def is_as_filled(self) -> bool:
        return _stamps() == self._stamps

    def used(self) -> int:
        """Bytes, or 0 where the file system is the host's."""
        found = map(os.statvfs, self._measured)
        return sum(
            (s.f_blocks - s.f_bfree) * s.f_frsize + (s.f_files - s.f_ffree) * _BYTES_FOR_A_NAME
            for s in found
        )

    def _entries(self) -> list[str]:
        return [os.path.join(top, name) for top in self._folders for name in os.listdir(top)]


def _in_memory(folders: tuple[str, ...]) -> list[str]:
    """In another harness's container /tmp may be on a disk that other containers fill too."""
    with open("/proc/self/mounts", errors="replace") as mounts:
        kinds = {fields[1]: fields[2] for fields in map(str.split, mounts)}
    return [folder for folder in folders if kinds.get(folder) == "tmpfs"]


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mtime_ns, status.st_size, status.st_mode


def _stamps() -> dict[str, tuple[int, int, int]]:
    """Bytecode is left out: Python checks it against its source by hash."""
    found, folders = {}, [os.curdir]
    for folder in folders:
        with contextlib.suppress(PermissionError, FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif not entry.name.endswith(".pyc"):
                    found[entry.path] = _stamp(entry.stat(follow_symlinks=False))
    return found
