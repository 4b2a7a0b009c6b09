"""Chooses the Python that an environment runs on, from those that are installed."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from .configs import setup_argument, table_in, text_in
from .installers import BuildError, uv
from .trees import Tree

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# The code that taskmill runs inside a sandbox needs the first.
_SUPPORTED = tuple(f"3.{minor}" for minor in range(10, 20))


def base_python() -> str:
    """The interpreter behind taskmill's own virtual environment."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@cache
def find_python(version: str) -> str | None:
    """pyenv's versions are looked for too, since its shims answer only for the active one."""
    if version == PYTHON_VERSION:
        return base_python()
    with suppress(BuildError):
        found = uv("python", "find", "--system", version, doing="Finding Python")
        return os.path.realpath(found.strip())
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    paths = sorted(pyenv.glob(f"versions/{version}.*/bin/python{version}"))
    return os.path.realpath(paths[-1]) if paths else None


def choose_python(tree: Tree, wanted: str | None) -> str:
    """The one in .python-version if it will do, else taskmill's own, else the nearest to that."""
    if wanted is not None:
        if wanted not in _SUPPORTED or not find_python(wanted):
            raise BuildError(
                f"Its settings name Python {wanted}. Name one from {_SUPPORTED[0]} up that is "
                "installed"
            )
        return wanted
    declared = (
        table_in(tree, "pyproject.toml", "project").get("requires-python")
        or table_in(tree, "setup.cfg", "options").get("python_requires")
        or setup_argument(tree, "python_requires")
        or table_in(tree, "pyproject.toml", "tool", "poetry", "dependencies").get("python")
    )
    try:
        allowed = SpecifierSet(str(declared or "").replace("^", ">="))
    except InvalidSpecifier:
        allowed = SpecifierSet()
    pinned = ".".join(text_in(tree, ".python-version").strip().split(".")[:2])
    nearest = sorted(_SUPPORTED, key=lambda v: (v != pinned, abs(int(v[2:]) - sys.version_info[1])))
    for version in nearest:
        if any(f"{version}.{patch}" in allowed for patch in range(40)) and find_python(version):
            return version
    raise BuildError(
        f"It needs Python {declared}, and no such version from {_SUPPORTED[0]} up is installed. "
        "Install one"
    )
