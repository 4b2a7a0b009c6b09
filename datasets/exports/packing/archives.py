"""Files that are the same bytes every time, and that an export's folders share on disk."""

import gzip
import io
import os
import posixpath
import tarfile
from pathlib import Path

from ....environments.trees import File, Tree, tree_id

# One time for every file, or it would show which of them a task has changed.
_TIME = 946684800


def archive(tree: Tree) -> File:
    """A gzipped tar file, which a Dockerfile's `ADD` unpacks. It keeps links and modes anywhere."""
    folders = {path[:at] for path in tree for at, sign in enumerate(path) if sign == "/"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as opened:
        for path in sorted({*folders, *tree}):
            member, file = tarfile.TarInfo(path), tree.get(path)
            member.mtime, member.mode = _TIME, 0o644 if file and file.mode == "file" else 0o755
            if file is None:
                member.type = tarfile.DIRTYPE
            elif file.mode == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            opened.addfile(member, file and io.BytesIO(file.data))
    return File(gzip.compress(packed.getvalue(), 6, mtime=0))


def under(folder: str, tree: Tree) -> dict[str, File]:
    return {posixpath.join(folder, path): file for path, file in tree.items()}


def text(contents: str) -> File:
    return File(contents.encode(), "executable" if contents.startswith("#!") else "file")


class TreeWriter:
    """Writes an archive once, and makes each later copy a hard link to it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._written: dict[str, Path] = {}

    def put(self, folder: str, tree: Tree) -> None:
        for name, file in tree.items():
            path = self._root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            # Users edit the other files, and an edit must not reach every task.
            if not (name.endswith(".gz") and self._linked(file, path)):
                path.write_bytes(file.data)
                path.chmod(0o755 if file.mode == "executable" else 0o644)

    def _linked(self, file: File, path: Path) -> bool:
        key = tree_id({"": file})
        try:
            os.link(self._written[key], path)
        except (KeyError, OSError):  # the file system may have no links, or no more to this file
            self._written[key] = path
            return False
        return True
