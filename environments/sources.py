"""Where repositories come from: a package index, a git URL or a folder."""

import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from packaging.utils import canonicalize_name

from ..warehouse.errors import BadInput
from ..warehouse.layout import MARKER, publishing
from .installers import BuildError, pip, run_tool, without_credentials
from .trees import File, links_leaving, read_tree

STARTER_SOURCES = (
    "pypi:cachetools==8.0.5",
    "pypi:inflection==0.6.1",
    "pypi:isodate==0.7.2",
    "pypi:semver==3.2.2",
    "pypi:toolz==1.2.0",
)

# Bytecode, build output and installed copies could hold a task's answer.
_LEFT_OUT = re.compile(
    r"(^|/)(\.git|\.hg|\.tox|\.nox|\.venv|__pycache__|\.\w+_cache|[^/]+\.egg-info)(/|$)"
    r"|^(build|dist)/|\.py[co]$"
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
    folder = ((relative_to or Path.cwd()) / Path(text).expanduser()).resolve()
    if not text or not folder.is_dir():
        raise BadInput(
            f"{text!r} is not a source: there is no such folder. "
            "Give pypi:NAME==VERSION, a git URL with optional @REV, or a folder."
        )
    return Source(str(folder), "folder", str(folder))


def fetch_source(source: Source, cache: Path) -> dict[str, File]:
    """The source's files. Nothing is written into a user's folder."""
    if source.kind == "pypi":
        tree = _unpack(download(source, cache))
    elif source.kind == "git":
        tree = _clone(source)
    else:
        tree = read_tree(Path(source.location), _folder_files(Path(source.location)))
    leaving = links_leaving(tree)
    return {p: f for p, f in tree.items() if not _LEFT_OUT.search(p) and p not in leaving}


def download(source: Source, cache: Path) -> Path:
    """The source distribution, fetched once."""
    folder = cache / "downloads" / f"{source.location}-{source.revision}"
    if not folder.is_dir():
        with publishing(folder) as draft:
            wanted = f"{source.location}=={source.revision}"
            options = ("--quiet", "--no-deps", "--no-binary", source.location, "--dest", draft)
            pip("download", *options, wanted, doing="Downloading its source distribution")
    return next(folder.iterdir())


def _clone(source: Source) -> dict[str, File]:
    with tempfile.TemporaryDirectory(prefix="taskmill-") as folder:
        _git("clone", "--quiet", "--", source.location, folder, doing="Cloning")
        if source.revision:
            _git("-C", folder, "checkout", "--quiet", source.revision, "--", doing="Checkout")
        shutil.rmtree(Path(folder, ".git"))
        return read_tree(Path(folder))


def _unpack(archive: Path) -> dict[str, File]:
    """Read into memory, so that no member's name decides where anything is written."""
    try:
        members = dict(_zip_members(archive) if archive.suffix == ".zip" else _tar_members(archive))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, KeyError) as error:
        raise BuildError(f"{archive.name} cannot be unpacked: {error}") from error
    paths = {name: PurePosixPath(name) for name in members}
    for name, path in paths.items():
        if path.is_absolute() or ".." in path.parts:
            raise BuildError(f"{archive.name} has a path that leaves it: {name}")
    depth = len({path.parts[0] for path in paths.values()}) == 1
    tree = {"/".join(paths[name].parts[depth:]): file for name, file in members.items()}
    if any(str(parent) in tree for path in tree for parent in PurePosixPath(path).parents):
        raise BuildError(f"{archive.name} has a file inside a link or another file")
    return dict(sorted(tree.items()))


def _tar_members(archive: Path) -> Iterator[tuple[str, File]]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.issym():
                yield member.name, File(os.fsencode(member.linkname), "link")
            elif (member.isfile() or member.islnk()) and (file := tar.extractfile(member)):
                yield (
                    member.name,
                    File(file.read(), "executable" if member.mode & 0o100 else "file"),
                )


def _zip_members(archive: Path) -> Iterator[tuple[str, File]]:
    with zipfile.ZipFile(archive) as zipped:
        yield from (
            (name, File(zipped.read(name))) for name in zipped.namelist() if name[-1] != "/"
        )


def _folder_files(folder: Path) -> list[str]:
    """What git does not ignore, less any virtual environment or workspace inside."""
    paths = []
    if (folder / ".git").exists():
        options = ("-z", "--cached", "--others", "--exclude-standard")
        paths = _git("-C", folder, "ls-files", *options, doing="Listing its files").split("\0")[:-1]
    paths = paths or [
        os.path.relpath(os.path.join(top, name), folder)
        for top, _, names in os.walk(folder)
        for name in names
    ]
    marks = (PurePosixPath(path) for path in paths if path.endswith((MARKER, "pyvenv.cfg")))
    foreign = tuple(f"{mark.parent}/" for mark in marks)
    return [path for path in paths if not path.startswith(foreign)]


def _git(*arguments: str | Path, doing: str) -> str:
    """With the user's own configuration, which holds the credentials for private hosts."""
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    return run_tool(["git", "-c", "core.autocrlf=false", *arguments], variables, doing)
