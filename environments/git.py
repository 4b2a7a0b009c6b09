"""Patches and one-commit repositories, made by git with none of the user's configuration."""

import os
import subprocess
import tempfile
from pathlib import Path

from ..warehouse.errors import Fault
from .trees import File, Tree, changed_paths, read_tree, write_tree

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
    **{f"GIT_{role}_NAME": "taskmill" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "taskmill@localhost" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2000-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}


class PatchError(Exception):
    """The patch does not apply. The message is git's."""


def apply_patch(tree: Tree, patch: bytes) -> dict[str, File]:
    """The tree after the patch, applied exactly: no fuzz, no reversal, no change of whitespace."""
    if not patch.strip():
        return dict(tree)
    # Its last newline belongs to the patch, not to a file, and is easily lost on the way.
    patch += b"" if patch.endswith(b"\n") else b"\n"
    with tempfile.TemporaryDirectory(prefix="taskmill-") as name:
        folder = Path(name)

        def apply(*options: str) -> bytes:
            done = _run(folder, "apply", "--whitespace=nowarn", *options, stdin=patch)
            if done.returncode < 0:
                raise Fault(f"git was ended by signal {-done.returncode}. Run the command again.")
            if done.returncode:
                raise PatchError(" ".join(done.stderr.decode(errors="replace").split())[:500])
            return done.stdout

        # Only the files that the patch names are written. Read in reverse, it names the old side.
        listing = apply("--numstat", "-z") + apply("--numstat", "-z", "-R")
        named = {os.fsdecode(row.split(b"\t", 2)[-1]) for row in listing.split(b"\0")}
        # Also what is in the way of a named path, so that git sees the clash.
        below = tuple(f"{path}/" for path in named)
        named |= {str(parent) for path in named for parent in Path(path).parents}
        named |= {path for path in tree if path.startswith(below)}
        write_tree({path: tree[path] for path in named & tree.keys()}, folder)
        apply()
        return {path: file for path, file in tree.items() if path not in named} | read_tree(folder)


def make_patch(before: Tree, after: Tree) -> bytes:
    paths = changed_paths(before, after)
    if not paths:
        return b""
    with tempfile.TemporaryDirectory(prefix="taskmill-") as name:
        old, new = Path(name, "old"), Path(name, "new")
        write_tree({path: before[path] for path in paths if path in before}, old)
        write_tree({path: after[path] for path in paths if path in after}, new)
        _stage(old)
        repository = f"--git-dir={old / '.git'}"
        base = _git(old, "write-tree").decode().strip()
        # A second copy of the same size, written in the same instant, would look unchanged.
        _git(new, repository, "read-tree", "--empty")
        _git(new, repository, "--work-tree=.", "add", "--force", "--all")
        return _git(new, repository, "diff", "--cached", "--binary", "--no-renames", base)


def write_repository(tree: Tree, folder: Path) -> None:
    """Write the tree as a repository whose only commit is that tree."""
    write_tree(tree, folder)
    _stage(folder)
    _git(folder, "commit", "--quiet", "--message", "Initial commit")


def _stage(folder: Path) -> None:
    _git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    # The tree's own .gitattributes must not convert line ends or anything else.
    (folder / ".git/info").mkdir()
    (folder / ".git/info/attributes").write_text("* -text -filter -ident !working-tree-encoding\n")
    (folder / ".git/info/exclude").write_text("__pycache__/\n.pytest_cache/\n.coverage\n")
    _git(folder, "add", "--force", "--all")


def _git(folder: Path, *arguments: str) -> bytes:
    done = _run(folder, *arguments)
    if done.returncode:
        detail = done.stderr.decode(errors="replace").strip()
        raise Fault(f"`git {' '.join(arguments)}` failed: {detail}")
    return done.stdout


def _run(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        **_ENVIRONMENT,
    }
    try:
        return subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, input=stdin, capture_output=True
        )
    except FileNotFoundError:
        raise Fault("git was not found. Install it and put it on PATH.") from None
