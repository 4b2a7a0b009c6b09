"""Finds a copy of the library among what was installed for its tests."""

import os
from collections.abc import Iterable
from pathlib import Path

from .guest.installed import installed_packages
from .testpaths import is_program_path, is_test_path
from .trees import Tree, is_within


def vendored_copy(runtime: Path, packages: tuple[str, ...], tree: Tree) -> str | None:
    """Something of the library's name that also has over half of its longer lines."""
    (site,) = runtime.glob("lib/*/site-packages")
    for package in packages:
        for found in map(Path, installed_packages([str(site)], [Path(package).name])):
            ours = _long_lines(f.data for p, f in tree.items() if _is_module_of(package, p))
            files = [found] if found.is_file() else found.rglob("*.py")
            if len(ours & _long_lines(file.read_bytes() for file in files)) > len(ours) / 2:
                return str(found.relative_to(site))
    return None


def installed_copy(folder: Path, name: str, tree: Tree) -> str | None:
    """A package of the library's name, or a file with most of the lines of one of its files."""
    code = (p for p in tree if is_program_path(p) and not is_test_path(p, any_language=True))
    ours = [lines for path in code if len(lines := _long_lines([tree[path].data])) >= 10]
    for top, _, names in os.walk(folder):
        if top.endswith(f"/node_modules/{name}"):
            return os.path.relpath(top, folder)
        for path in (Path(top, file) for file in names if is_program_path(file)):
            theirs = _long_lines([path.read_bytes()]) if path.is_file() else set()
            if any(len(lines & theirs) > len(lines) / 2 for lines in ours):
                return str(path.relative_to(folder))
    return None


def _is_module_of(package: str, path: str) -> bool:
    return is_within(path, package) and path.endswith(".py") and not is_test_path(path)


def _long_lines(files: Iterable[bytes]) -> set[bytes]:
    return {
        line for data in files for line in map(bytes.strip, data.splitlines()) if len(line) > 20
    }
