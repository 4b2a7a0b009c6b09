"""The 300 tasks from five libraries that the repository benchmarks start from."""

import shutil
from pathlib import Path

from taskmill.api import Workspace

SOURCES = (
    "pypi:isodate==0.7.2",
    "pypi:inflection==0.6.1",
    "pypi:semver==3.2.2",
    "pypi:toolz==1.2.0",
    "pypi:boltons==26.2.0",
)


def copy_of_pool(folder: str, name: str) -> Workspace:
    """The pool is made once in the folder, and never hardened."""
    pool = Workspace(Path(folder, "pool"))
    if not pool.root.exists():
        pool.add(*SOURCES)
        pool.grow(to=300, kinds=["repair", "implement"])
    return Workspace(shutil.copytree(pool.root, Path(folder, name), symlinks=True))
