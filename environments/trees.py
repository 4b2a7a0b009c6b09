"""A repository's files, held in memory."""

import os
import posixpath
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from ..warehouse.ids import digest

_MAX_LINK_HOPS = 40  # as many as Linux follows
_MAX_SHARED_BYTES = 512 << 20


class File(NamedTuple):
    data: bytes  # for a link, its target
    mode: Literal["file", "executable", "link"] = "file"


Tree = Mapping[str, File]

_shared: dict[File, File] = {}
_shared_bytes = 0


def read_tree(root: Path, paths: Iterable[str] | None = None) -> dict[str, File]:
    """The files under `root`, or those of `paths` that exist. Links are never followed."""
    tree = {}
    for path in sorted(_walk(root, "") if paths is None else paths):
        full = root / path
        if full.is_symlink():
            tree[path] = File(os.fsencode(os.readlink(full)), "link")
        elif full.is_file():
            executable = full.stat().st_mode & 0o100
            tree[path] = File(full.read_bytes(), "executable" if executable else "file")
    return tree


def shared(tree: Tree) -> Tree:
    """The same tree, but a file that an earlier one had too is in memory only once."""
    global _shared_bytes
    if _shared_bytes > _MAX_SHARED_BYTES:
        _shared.clear()
        _shared_bytes = 0
    _shared_bytes += sum(len(file.data) for file in tree.values() if file not in _shared)
    return {sys.intern(path): _shared.setdefault(file, file) for path, file in tree.items()}


def _walk(folder: Path | str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def write_tree(tree: Tree, root: Path) -> None:
    for folder in {"", *map(posixpath.dirname, tree)}:
        os.makedirs(os.path.join(root, folder), exist_ok=True)
    # In order of name, since the files' times would otherwise show which were changed last.
    for path, file in sorted(tree.items()):
        full = os.path.join(root, path)
        if file.mode == "link":
            os.symlink(file.data, full)
            continue
        with open(full, "wb") as handle:
            handle.write(file.data)
        if file.mode == "executable":
            os.chmod(full, 0o755)


def edited(tree: Tree, contents: Mapping[str, bytes]) -> dict[str, File]:
    """The tree with new contents for some of its files."""
    return {**tree, **{path: tree[path]._replace(data=data) for path, data in contents.items()}}


def changed_paths(before: Tree, after: Tree) -> list[str]:
    return sorted(p for p in before.keys() | after.keys() if before.get(p) != after.get(p))


def is_within(path: str, place: str) -> bool:
    """Whether the path is that file or folder, or lies below it."""
    return f"{path}/".startswith(f"{place}/")


def in_the_way(one: Tree, other: Tree) -> str | None:
    """A path that is a file in one tree and a folder in the other."""
    clashes = (_folders(one) & other.keys()) | (_folders(other) & one.keys())
    return min(clashes, default=None)


def _folders(tree: Tree) -> set[str]:
    return {path[:at] for path in tree for at, sign in enumerate(path) if sign == "/"}


def tree_id(tree: Tree) -> str:
    return digest(*(part for path in sorted(tree) for part in (path, *tree[path])))


def links_leaving(tree: Tree) -> set[str]:
    """The links that lead out of the tree, by themselves or by way of other links."""
    return {path for path, file in tree.items() if file.mode == "link" and _leaves(tree, path)}


def _leaves(tree: Tree, path: str) -> bool:
    reached: list[str] = []
    pending, hops = path.split("/")[::-1], 0
    while pending and hops <= _MAX_LINK_HOPS:
        part = pending.pop()
        if part == "..":
            if not reached:
                return True
            reached.pop()
        elif part not in ("", "."):
            file = tree.get("/".join([*reached, part]))
            if file is None or file.mode != "link":
                reached.append(part)
            elif file.data.startswith(b"/"):
                return True
            else:
                pending += os.fsdecode(file.data).split("/")[::-1]
                hops += 1
    return False
