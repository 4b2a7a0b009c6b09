"""Finds installed Python code. A copy of the library holds the answer to every task made from it.

Run as a script while an image is built, this deletes what it finds in the image.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Collection, Iterable

# The last two hold pip's wheel, which has many libraries inside it.
_SHELVES = ("site-packages", "dist-packages", "python-wheels", "_bundled")


def installed_packages(roots: Iterable[str], names: Collection[str]) -> list[str]:
    """Folders that packages are installed into, and packages or modules with one of `names`."""
    found, pending = [], list(roots)
    while pending:
        try:
            entries = [entry for entry in os.scandir(pending.pop()) if not entry.is_symlink()]
        except OSError:
            continue
        is_standard_library = any(entry.name == "lib-dynload" for entry in entries)
        for entry in entries:
            if entry.name in _SHELVES or (
                entry.name in names and not is_standard_library and _is_code(entry.path)
            ):
                found.append(entry.path)
            elif entry.is_dir() and (not is_standard_library or entry.name == "ensurepip"):
                pending.append(entry.path)
    return sorted(found)


def _is_code(path: str) -> bool:
    """A module, a package, or a whole project with its tests."""
    marks = ("__init__.py", "setup.py", "pyproject.toml", "package.json")
    return path.endswith(".py") or any(os.path.isfile(os.path.join(path, m)) for m in marks)


if __name__ == "__main__":
    for path in installed_packages(["/usr", sys.base_prefix], sys.argv[1:]):
        if os.path.isdir(path):
            shutil.rmtree(path)
        elif os.path.exists(path):
            os.remove(path)
