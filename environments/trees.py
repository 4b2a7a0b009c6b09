"""A repository's files, held in memory."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from ..warehouse.ids import digest


class File(NamedTuple):
    data: bytes  # for a link, its target
    mode: Literal["file", "executable", "link"] = "file"


Tree = Mapping[str, File]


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
    for path, file in tree.items():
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


def tree_id(tree: Tree) -> str:
    return digest(*(part for path in sorted(tree) for part in (path, *tree[path])))


def leaves_tree(path: str, file: File) -> bool:
    """Whether the file is a link to somewhere outside its tree."""
    if file.mode != "link":
        return False
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(file.data)))
    return target.split("/")[0] in ("", "..")
