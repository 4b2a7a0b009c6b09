"""What an agent left in its container, as a tar archive, and the patch that it amounts to.

The archive is only ever read into memory, and the agent's git repository is no part of it.
"""

import posixpath
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...environments.desks.base import Unreadable, patch_between
from ...environments.git import LITTER, ignored_paths
from ...environments.trees import File, Tree, in_the_way, is_within, tar_members
from ...environments.workbench import Workbench
from ...warehouse.errors import Fault

TREE, REPLY, ARCHIVE = "/testbed", "/reply/answer.txt", "/submission/work.tar"
_MAX_DEPTH = 200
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
    cut = f"head -c {_megabytes(in_own_image) << 20}"
    return f"mkdir -p {posixpath.dirname(ARCHIVE)} && {packing} | {cut} > {ARCHIVE}"


def read_submission(archive: Path, *, in_own_image: bool) -> Submission:
    """Raises Unreadable for what the agent caused, and Fault for the rest."""
    if not archive.is_file() or not archive.stat().st_size:
        raise Fault(f"The harness did not deliver {archive}, which holds the agent's work.")
    if archive.stat().st_size >= _megabytes(in_own_image) << 20:
        raise Unreadable(f"its files take more than {_megabytes(in_own_image)} MB")
    try:
        with tarfile.open(archive, "r:") as opened:
            files = dict(tar_members(opened))
            # Python takes an archive that stops between two files for a whole one.
            is_whole = archive.stat().st_size >= opened.offset + 2 * tarfile.BLOCKSIZE
    except tarfile.TarError:
        is_whole, files = False, {}
    if not is_whole:
        raise Fault(f"{archive} was damaged on its way from the agent's container.")
    top = "./" if in_own_image else f"{TREE[1:]}/"
    tree = {path.removeprefix(top): file for path, file in files.items() if path.startswith(top)}
    # Writing either out would fail, and pass for a fault of ours.
    if any(path.count("/") > _MAX_DEPTH for path in tree):
        raise Unreadable(f"a file lies more than {_MAX_DEPTH} folders deep")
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


def _megabytes(in_own_image: bool) -> int:
    """An imported image may have built its project in the working folder."""
    return 2048 if in_own_image else 512


def _litter_in(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[: at + 1]) for at, part in enumerate(parts) if part in _SKIPPED)
