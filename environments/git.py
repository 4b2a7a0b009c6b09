"""Patches and one-commit repositories, made by git with none of the user's configuration."""

import os
import re
import resource
import signal
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from ..warehouse.disks import FULL_WORDS
from ..warehouse.errors import Fault
from ..warehouse.limits import (
    MAX_PATCH_BYTES,
    MAX_PATCH_DEPTH,
    MAX_PATCH_PATH_BYTES,
    MAX_PATCH_SECONDS,
    in_units,
)
from .leftovers import temporary_folder
from .patches import PatchError, check_count, prepare
from .trees import File, Tree, changed_paths, links_leaving, read_tree, write_tree

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
    **{f"GIT_{role}_NAME": "taskmill" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "taskmill@localhost" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2000-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}
LITTER = (
    "__pycache__/",
    ".pytest_cache/",
    ".hypothesis/",
    ".coverage",
    ".venv/",
    "venv/",
    ".tox/",
)
PLAIN_ATTRIBUTES = "* -text -filter -ident !diff !working-tree-encoding\n"
_APPLY_MEMORY = 1 << 30  # a small binary patch can ask for a file of any size
_REMEMBERED_BYTES = 64 << 10


def apply_patch(tree: Tree, patch: bytes) -> dict[str, File]:
    """The tree after the patch, applied exactly: no fuzz, no reversal, no change of whitespace."""
    return apply_lazily(patch, lambda _: tree)


def apply_lazily(patch: bytes, read: Callable[[set[str]], Tree]) -> dict[str, File]:
    """`read` is given the paths that the patch names, and returns a tree with at least those."""
    prepared = prepare(patch)
    if not prepared.text:
        return dict(read(set()))
    # Without this, git would add a hunk that has no context at the end of its file.
    exact = ("--whitespace=nowarn", *([] if prepared.has_context else ["--unidiff-zero"]))
    # Only the files that the patch names are written.
    is_small = len(prepared.text) <= _REMEMBERED_BYTES
    named = set((_named_before if is_small else _named_in)(prepared.text, exact))
    check_paths(named - {""})
    tree = read(named - {""})
    # Also what is in the way of a named path, so that git sees the clash.
    below = tuple(f"{path}/" for path in named)
    named |= {str(parent) for path in named for parent in Path(path).parents}
    named |= {path for path in tree if path.startswith(below)}
    before = {path: tree[path] for path in named & tree.keys()}
    with temporary_folder() as name:
        write_tree(before, Path(name))
        _apply(Path(name), prepared.text, *exact)
        sizes = (path.lstat().st_size for path in Path(name).rglob("*") if not path.is_dir())
        if sum(sizes) > _size(before) + MAX_PATCH_BYTES:
            raise PatchError(f"it adds more than {in_units(MAX_PATCH_BYTES)}")
        after = read_tree(Path(name))
    # A virtual environment that was added by mistake always links to an interpreter outside.
    stray = tuple(p.removesuffix("pyvenv.cfg") for p in after if p.endswith("/pyvenv.cfg"))
    after = {p: f for p, f in after.items() if f.mode != "link" or not p.startswith(stray)}
    result = {path: file for path, file in tree.items() if path not in named} | after
    if leaving := links_leaving(result) - links_leaving(tree):
        raise PatchError(f"the link {min(leaving)} leaves the tree")
    return result


def _named_in(patch: bytes, options: tuple[str, ...]) -> frozenset[str]:
    """Read in reverse, a patch names the old side."""
    with temporary_folder() as name:
        list_paths = partial(_apply, Path(name), patch, *options, "--numstat", "-z")
        listing = list_paths() + list_paths("-R")
    return frozenset(os.fsdecode(row.split(b"\t", 2)[-1]) for row in listing.split(b"\0"))


# A task's own patches are applied again for every rollout.
_named_before = lru_cache(maxsize=512)(_named_in)


def _apply(folder: Path, patch: bytes, *options: str) -> bytes:
    done = _run(folder, "apply", *options, stdin=patch)
    said = " ".join(done.stderr.decode(errors="replace").replace("error: ", "").split())
    if done.returncode == -signal.SIGXCPU:
        raise PatchError(f"git needs more than {MAX_PATCH_SECONDS} seconds for it")
    if -done.returncode in (signal.SIGABRT, signal.SIGSEGV):  # as some contradictory headers do
        raise PatchError("it is so malformed that git crashes on it")
    # Only at the end of a line, since a patch may give a file such a name.
    is_full = any(line.endswith(FULL_WORDS) for line in os.fsdecode(done.stderr).splitlines())
    if done.returncode < 0 or is_full:
        cause = said or f"it was ended by signal {-done.returncode}"
        raise Fault(f"git could not apply a patch: {cause}. Run the command again.")
    if done.returncode:
        raise PatchError(_in_plain_words(said)[:500])
    return done.stdout


def _in_plain_words(said: str) -> str:
    if "No valid patches" in said or "unrecognized input" in said:
        return "it holds no unified diff"
    if place := re.match(r"patch failed: (.*?):(\d+) ", said):
        return f"the hunk at line {place[2]} of {place[1]} does not match the file, byte for byte"
    return said


def check_paths(paths: set[str]) -> None:
    check_count(len(paths))
    for path in sorted(paths):
        if path.startswith("/") or ".." in path.split("/"):
            raise PatchError(f"the path {path} leaves the tree")
        if len(os.fsencode(path)) > MAX_PATCH_PATH_BYTES or path.count("/") > MAX_PATCH_DEPTH:
            raise PatchError(
                f"the path {path[:60]}... is too long: it may have {MAX_PATCH_PATH_BYTES:,} bytes "
                f"and {MAX_PATCH_DEPTH} folders"
            )


def _size(tree: Tree) -> int:
    return sum(len(file.data) for file in tree.values())


def make_patch(before: Tree, after: Tree) -> bytes:
    paths = changed_paths(before, after)
    if not paths:
        return b""
    with temporary_folder() as name:
        old, new = Path(name, "a"), Path(name, "b")
        write_tree({path: before[path] for path in paths if path in before}, old)
        write_tree({path: after[path] for path in paths if path in after}, new)
        if all(
            p in before and p in after and "link" not in (before[p].mode, after[p].mode)
            for p in paths
        ):
            # One process in place of six.
            options = ("--no-index", "--no-prefix", "--binary", "--no-renames", "a", "b")
            if (done := _run(Path(name), "diff", *options)).returncode == 1 and done.stdout:
                return done.stdout
        _stage(old)
        repository = f"--git-dir={old / '.git'}"
        base = _git(old, "write-tree").decode().strip()
        # A second copy of the same size, written in the same instant, would look unchanged.
        _git(new, repository, "read-tree", "--empty")
        _git(new, repository, "--work-tree=.", "add", "--force", "--all")
        return _git(new, repository, "diff", "--cached", "--binary", "--no-renames", base)


def ignored_paths(tree: Tree, paths: Collection[str]) -> set[str]:
    """Those that the tree's own .gitignore files name."""
    rules = {p: f for p, f in tree.items() if Path(p).name == ".gitignore" and f.mode != "link"}
    if not (rules and paths):
        return set()
    with temporary_folder() as name:
        write_tree(rules, Path(name))
        _git(Path(name), "init", "--quiet", "--template=")
        listing = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        found = _run(Path(name), "check-ignore", "--no-index", "--stdin", "-z", stdin=listing)
    return {os.fsdecode(path[2:]) for path in found.stdout.split(b"\0") if path}


def write_repository(tree: Tree, folder: Path, excluded: Collection[str] = ()) -> None:
    """Write the tree as a repository whose only commit is that tree."""
    write_tree(tree, folder)
    _stage(folder)
    _git(folder, "commit", "--quiet", "--message", "Initial commit")
    with (folder / ".git/info/exclude").open("a") as file:
        file.writelines(f"/{path}\n" for path in excluded)


def _stage(folder: Path) -> None:
    _git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    # The tree's own .gitattributes must not convert line ends or anything else.
    (folder / ".git/info").mkdir()
    (folder / ".git/info/attributes").write_text(PLAIN_ATTRIBUTES)
    (folder / ".git/info/exclude").write_text("".join(f"{name}\n" for name in LITTER))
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
    pipe, command = subprocess.PIPE, ["git", *arguments]
    try:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except FileNotFoundError:
        raise Fault("git was not found. Install it and put it on PATH.") from None
    with process:
        if stdin:
            with suppress(OSError):  # the user's own limit is lower
                resource.prlimit(process.pid, resource.RLIMIT_AS, (_APPLY_MEMORY, _APPLY_MEMORY))
            with suppress(OSError):  # hunks that each search a long file take hours
                seconds = (MAX_PATCH_SECONDS, MAX_PATCH_SECONDS + 5)
                resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
                resource.prlimit(process.pid, resource.RLIMIT_CPU, seconds)
        output, errors = process.communicate(stdin)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)
