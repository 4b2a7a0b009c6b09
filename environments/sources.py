"""Where repositories come from: a package index, a git URL or a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from packaging.utils import canonicalize_name

from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from ..warehouse.layout import MARKER, locked, publishing
from .archives import Damaged, read_tar, read_zip
from .installers import BuildError, pip, without_credentials
from .repositories import Repository, user_git
from .tree_limits import BadTree, Tally, read_within
from .trees import File, Tree, in_the_way, links_leaving

# Bytecode, build output and installed copies could hold a task's answer.
_LEFT_OUT = re.compile(
    r"(^|/)(\.git|\.hg|\.tox|\.nox|\.venv|__pycache__|\.\w+_cache|[^/]+\.egg-info)(/|$)"
    r"|(^|/)node_modules/|^(build|dist)/|\.py[co]$"
)


@dataclass(frozen=True)
class Source:
    name: str  # as stored and shown, without credentials
    kind: Literal["pypi", "git", "folder"]
    location: str = field(repr=False)
    revision: str | None = None

    @property
    def pinned(self) -> bool:
        """Whether the name will always mean the same files."""
        return self.kind == "pypi" or bool(re.fullmatch(r"[0-9a-f]{40}", self.revision or ""))

    @property
    def short_name(self) -> str:
        return repository_name(self.location)


def repository_name(text: str) -> str:
    """The last part of a URL, a folder or an `owner/name`, written as a `repo_id` is."""
    return canonicalize_name(
        re.split("[/:]", text.removesuffix("/.git").rstrip("/"))[-1].removesuffix(".git")
    )


def parse_source(text: str, relative_to: Path | None = None) -> Source:
    text = text.strip()
    if text.startswith("pypi:"):
        match = re.fullmatch(r"pypi:\s*([A-Za-z0-9][\w.-]*)\s*==\s*(\d[\w.!+-]*)", text)
        if not match:
            raise BadInput(f"{text!r} needs an exact version, as in pypi:toolz==1.2.0.")
        name = canonicalize_name(match[1])
        return Source(f"pypi:{name}=={match[2]}", "pypi", name, match[2])
    url = re.fullmatch(r"(?:git\+)?(\w+://[^/]*/[^@]+|\w[\w.-]*@[\w.-]+:[^@]+)(?:@(\w.*))?", text)
    if url:
        name = without_credentials(url[1]) + (f"@{url[2]}" if url[2] else "")
        return Source(name, "git", url[1], url[2])
    folder = (relative_to or Path.cwd()) / os.path.expanduser(text)
    if not text or not os.path.isdir(folder):  # which raises for no name, however odd
        raise BadInput(
            f"{text!r} is not a source: there is no such folder. "
            "Give pypi:NAME==VERSION, a git URL with optional @REV, or a folder."
        )
    return Source(str(folder.resolve()), "folder", str(folder.resolve()))


def fetch_source(source: Source, cache: Path) -> tuple[Tree, str | None]:
    """The source's files, and the commit at which its history ends if it has one."""
    if source.kind == "pypi":
        return usable(_unpack(download(source, cache))), None
    repository = open_repository(source, cache, refresh=True)
    commit = repository.resolve(source.revision or "HEAD") if repository else None
    if source.kind == "folder":
        return usable(_read_folder(Path(source.location))), commit
    if repository is None or commit is None:
        raise BuildError(f"It has no revision {source.revision or 'HEAD'}")
    return usable(repository.tree(commit)), commit


def usable(tree: Tree) -> Tree:
    leaving = links_leaving(tree)
    return {p: f for p, f in tree.items() if not _LEFT_OUT.search(p) and p not in leaving}


def without_environments(tree: Tree) -> Tree:
    """Less any virtual environment inside."""
    marks = tuple(p.removesuffix("pyvenv.cfg") for p in tree if p.endswith("/pyvenv.cfg"))
    return {path: file for path, file in tree.items() if not path.startswith(marks)}


def open_repository(source: Source, cache: Path, *, refresh: bool = False) -> Repository | None:
    """A folder's own, or a clone that is kept in the cache without the URL's credentials."""
    if source.kind != "git":
        folder = Path(source.location)
        return (
            Repository(folder) if source.kind == "folder" and (folder / ".git").exists() else None
        )
    folder = clone_of(source, cache)
    with locked(folder.with_suffix(".lock"), wait=True):
        if not folder.is_dir():
            with publishing(folder) as draft:
                options = ("--quiet", "--bare", "--origin=origin", "--no-hardlinks")
                user_git("clone", *options, "--", source.location, draft, doing="Cloning")
                user_git(
                    "-C", draft, "config", "--remove-section", "remote.origin", doing="Cloning"
                )
        elif refresh:
            options = ("--quiet", "--force", "--tags", "--no-write-fetch-head")
            wanted = (source.location, "refs/heads/*:refs/heads/*")
            user_git("-C", folder, "fetch", *options, "--", *wanted, doing="Fetching")
    return Repository(folder)


def clone_of(source: Source, cache: Path) -> Path:
    return cache / "repositories" / digest(without_credentials(source.location))


def _download_of(source: Source, cache: Path) -> Path:
    return cache / "downloads" / f"{source.location}-{source.revision}"


def fetched_to(source: Source, cache: Path) -> Path | None:
    """The folder of its clone or its download. A user's own folder has neither."""
    if source.kind == "folder":
        return None
    return clone_of(source, cache) if source.kind == "git" else _download_of(source, cache)


def download(source: Source, cache: Path) -> Path:
    """The source distribution, fetched once."""
    folder = _download_of(source, cache)
    if not folder.is_dir():
        with publishing(folder) as draft:
            wanted = f"{source.location}=={source.revision}"
            options = ("--quiet", "--no-deps", "--no-binary", source.location, "--dest", draft)
            pip("download", *options, wanted, doing="Downloading its source distribution")
    return next(folder.iterdir())


def _unpack(archive: Path) -> dict[str, File]:
    try:
        with archive.open("rb") as file:
            members = read_zip(file) if archive.suffix == ".zip" else read_tar(file)
    except (BadTree, Damaged) as error:
        raise BuildError(
            f"{archive.name} cannot be unpacked, since {error}. Add another version, or its "
            "repository"
        ) from error
    parts = {name: found for name in members if (found := PurePosixPath(name).parts)}
    depth = len({found[0] for found in parts.values()}) == 1 and min(map(len, parts.values())) > 1
    tree = {"/".join(found[depth:]): members[name] for name, found in parts.items()}
    if in_the_way(tree, tree):
        raise BuildError(f"{archive.name} has a file inside a link or another file")
    return dict(sorted(tree.items()))


def _read_folder(folder: Path) -> Tree:
    try:
        return read_within(folder, (p for p in _folder_files(folder) if not _LEFT_OUT.search(p)))
    except BadTree as error:
        raise BuildError(
            f"{folder} cannot be read, since {error}. Move what its tests do not need, or have "
            "git ignore it"
        ) from None


def _folder_files(folder: Path) -> list[str]:
    """What git does not ignore, less any virtual environment or workspace inside."""
    paths = []
    if (folder / ".git").exists():
        options = ("-z", "--cached", "--others", "--exclude-standard")
        paths = user_git("-C", folder, "ls-files", *options, doing="Listing its files").split("\0")[
            :-1
        ]
    paths = paths or list(_walk(folder))
    marks = (PurePosixPath(path) for path in paths if path.endswith((MARKER, "pyvenv.cfg")))
    foreign = tuple(f"{mark.parent}/" for mark in marks)
    return [path for path in paths if not path.startswith(foreign)]


def _walk(folder: Path) -> Iterator[str]:
    tally = Tally()
    for top, folders, names in os.walk(folder):
        start = os.path.join(top, "").removeprefix(os.path.join(folder, ""))
        if start and not {MARKER, "pyvenv.cfg"}.isdisjoint(names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _LEFT_OUT.search(f"{start}{name}/")]
        for name in (*folders, *names):
            tally.add(start + name, 0)
        yield from (start + name for name in names)
