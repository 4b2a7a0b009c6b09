"""What an agent left in its container, as a tar archive, and the patch that it amounts to.

The archive is only ever read into memory, and the agent's git repository is no part of it.
"""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...environments.archives import Damaged, read_tar
from ...environments.desks.base import Unreadable, patch_between
from ...environments.git import LITTER, ignored_paths
from ...environments.tree_limits import BadTree
from ...environments.trees import File, Tree, in_the_way, is_within
from ...environments.workbench import Workbench
from ...warehouse.errors import Fault
from ...warehouse.limits import MAX_TASK_FILES_BYTES, MAX_TREE_BYTES, in_units

TREE, REPLY, ARCHIVE = "/testbed", "/reply/answer.txt", "/submission/work.tar"
_SKIPPED = (".git", *(name.removesuffix("/") for name in LITTER))


@dataclass(frozen=True)
class Submission:
    tree: Tree
    reply: str


def collecting(*, in_own_image: bool) -> str:
    """The command with which root packs it. An imported image's is its working folder."""
    places = "." if in_own_image else f"-C / {TREE[1:]} {posixpath.dirname(REPLY)[1:]}"
    packing = f"tar -cf - --hard-dereference --exclude=.git {places}"
    # Cut off, so that too much is the agent's failure, and not one of the harness.
    cut = f"head -c {_most(in_own_image)}"
    return f"mkdir -p {posixpath.dirname(ARCHIVE)} && {packing} | {cut} > {ARCHIVE}"


def read_submission(archive: Path, *, in_own_image: bool) -> Submission:
    """Raises Unreadable for what the agent caused, and Fault for the rest."""
    if not archive.is_file() or not archive.stat().st_size:
        raise Fault(f"The harness did not deliver {archive}, which holds the agent's work.")
    if archive.stat().st_size >= (most := _most(in_own_image)):
        raise Unreadable(f"its files take more than {in_units(most)}")
    try:
        with archive.open("rb") as file:
            files = read_tar(file, most)
    except BadTree as error:
        raise Unreadable(str(error)) from None
    except Damaged:
        raise Fault(f"{archive} was damaged on its way from the agent's container.") from None
    top = "./" if in_own_image else f"{TREE[1:]}/"
    tree = {path.removeprefix(top): file for path, file in files.items() if path.startswith(top)}
    # Writing it out would fail, and pass for a fault of ours.
    if clash := in_the_way(tree, tree):
        raise Unreadable(f"{clash} was still being changed when it was collected")
    return Submission(tree, files.get(REPLY[1:], File(b"")).data.decode(errors="replace"))


def patch_of(bench: Workbench, shown: Tree, left: Tree) -> bytes:
    """As at a desk: without litter, and without new files that git ignores but for library code."""
    own = {place for path in shown for place in _litter_in(path)}
    new = {
        path
        for path in left.keys() - shown.keys()
        if own.issuperset(_litter_in(path))
        and not any(is_within(path, place) for place in bench.untracked)
    }
    new -= ignored_paths(shown, [path for path in new if not bench.is_library(path)])
    return patch_between(shown, {p: f for p, f in left.items() if p in shown or p in new})


def _most(in_own_image: bool) -> int:
    """An imported image may have built its project in the working folder."""
    return MAX_TREE_BYTES if in_own_image else MAX_TASK_FILES_BYTES


def _litter_in(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[: at + 1]) for at, part in enumerate(parts) if part in _SKIPPED)
