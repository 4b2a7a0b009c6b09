"""Finds a copy of the library among what was installed for its tests."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .extensions import NATIVE
from .guest.installed import installed_packages
from .guest.scrub import long_lines
from .installers import BuildError
from .testpaths import is_program_path, is_test_path
from .trees import Tree, is_within


def vendored_copy(runtime: Path, packages: tuple[str, ...], tree: Tree) -> str | None:
    """Something of the library's name that also has over half of its longer lines."""
    (site,) = runtime.glob("lib/*/site-packages")
    for package in packages:
        for found in map(Path, installed_packages([str(site)], [Path(package).name])):
            ours = _lines_of(f.data for p, f in tree.items() if _is_module_of(package, p))
            files = [found] if found.is_file() else found.rglob("*.py")
            if len(ours & _lines_of(file.read_bytes() for file in files)) > len(ours) / 2:
                return str(found.relative_to(site))
    return None


def installed_copy(files: Iterable[tuple[str, bytes]], name: str, tree: Tree) -> str | None:
    """Among what set-up has added: a package of the library's name, or a copy of a file of it."""
    is_copy = copy_test(tree)
    for path, data in files:
        if found := re.match(rf"(.*/)?node_modules/{re.escape(name)}(?=/)", path):
            return found[0]
        if is_program_path(posixpath.basename(path)) and is_copy(data):
            return path
    return None


def copy_test(tree: Tree) -> Callable[[bytes], bool]:
    """Whether a file has most lines of one of the tree's program files, or all of a short one's."""
    code = (p for p in tree if is_program_path(p) or NATIVE.search(p))
    own = (long_lines(tree[p].data) for p in code if not is_test_path(p, any_language=True))
    ours = [(lines, len(lines) // 2 + 1 if len(lines) >= 10 else len(lines)) for lines in own]

    def is_copy(data: bytes) -> bool:
        theirs = long_lines(data)
        return any(len(lines & theirs) >= needed >= 2 for lines, needed in ours)

    return is_copy


def files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in (Path(top, name) for top, _, names in os.walk(folder) for name in names):
        yield str(path.relative_to(folder)), path.read_bytes() if path.is_file() else b""


def refuse_copy(place: str | None) -> None:
    if place:
        raise BuildError(
            f"Its test dependencies carry a copy of it in {place}, which would hold the answer "
            "to every task"
        )


def _is_module_of(package: str, path: str) -> bool:
    return is_within(path, package) and path.endswith(".py") and not is_test_path(path)


def _lines_of(files: Iterable[bytes]) -> set[bytes]:
    return {line for data in files for line in long_lines(data)}
