"""Run as root in an environment's own image, this deletes all that could hold a task's answer.

That is the repository, its history, and installed or downloaded copies of the library.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any

_UNSEARCHED = ("/proc", "/sys", "/dev", "/opt/taskmill")
_SYSTEM = {"bin", "dev", "etc", "home", "lib", "opt", "proc", "root", "run", "sbin", "usr", "var"}
_SHELVES = ("site-packages", "dist-packages", "node_modules")
_PROJECT_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "package.json", "go.mod", "Cargo.toml")
_ARCHIVE = r"[-_]\d.*\.(whl|egg|zip|tgz|conda|tar\.\w+)"
_CACHE = re.compile(r"/(\.git|\.hg|\.cache/(pip|uv)|\.npm/_cacache)$")


def long_lines(data: bytes) -> set[bytes]:
    """Comments are left out, since many files share a licence's."""
    lines = map(bytes.strip, data.splitlines())
    return {line for line in lines if len(line) > 20 and line[:1] not in b"#/*"}


def fingerprints(data: bytes) -> set[str]:
    return {hashlib.sha1(line).hexdigest()[:12] for line in long_lines(data)}


def scrub(job: dict[str, Any]) -> None:
    for path in job["installed"]:
        target = os.path.join(job["runtime"], "installed", path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.move(os.path.join(job["workdir"], path), target)
    _empty(job["workdir"], job["tree"], job["tops"])
    for root in sorted(set(_search(job))):
        _remove_copy(root, job)
    # They may lie in root's home.
    for place in (os.path.realpath(sys.executable), sys.executable, os.__file__):
        while (place := os.path.dirname(place)) != "/":
            os.chmod(place, os.stat(place).st_mode | 0o011)


def _empty(folder: str, tree: str, tops: list[str]) -> None:
    """It then leads to the sandbox's tree. If a virtual environment has to stay, its entries do."""
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        path = os.path.join(folder, name)
        if not any(os.path.exists(os.path.join(path, m)) for m in ("pyvenv.cfg", "conda-meta")):
            _remove(path)
    if os.path.isdir(folder) and not os.listdir(folder):
        _remove(folder)
        os.symlink(tree, folder)
    elif os.path.isdir(folder):
        for name in set(tops).difference(os.listdir(folder)):
            os.symlink(os.path.join(tree, name), os.path.join(folder, name))


def _search(job: dict[str, Any]) -> Iterator[str]:
    """Removes what its name gives away, and yields the folders that hold the library's files."""
    by_name: dict[str, list[str]] = {}
    for path in job["fingerprints"]:
        by_name.setdefault(os.path.basename(path), []).append(path)
    archive = re.compile(re.sub(r"\\?[-_.]", "[-_.]", re.escape(job["name"])) + _ARCHIVE, re.I)
    standard = sysconfig.get_path("stdlib")
    for top, folders, files in os.walk("/"):
        if "HEAD" in files and {"objects", "refs"}.issubset(folders):  # a bare clone
            _remove(top)
            continue
        is_shelf = os.path.basename(top) in _SHELVES
        for name in (*folders, *files):
            path = os.path.join(top, name)
            is_installed = is_shelf and name in job["names"] and not _is_namespace(path)
            if is_installed or archive.fullmatch(name) or _CACHE.search(path):
                _remove(path)
            elif name in by_name and (standard not in top or "-packages" in top):
                for own in (own for own in by_name[name] if path.endswith(f"/{own}")):
                    if _is_copy(path, set(job["fingerprints"][own])):
                        yield path[: -len(own)]
        folders[:] = [name for name in folders if os.path.join(top, name) not in _UNSEARCHED]


def _is_namespace(path: str) -> bool:
    marks = ("__init__.py", "package.json")
    return os.path.isdir(path) and not any(os.path.exists(os.path.join(path, m)) for m in marks)


def _is_copy(path: str, ours: set[str]) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return len(ours & fingerprints(file.read())) > len(ours) / 2


def _remove_copy(root: str, job: dict[str, Any]) -> None:
    """The tests beside it go too, and all else of a whole checkout."""
    checkouts = (root, os.path.dirname(root.rstrip("/")))
    places = [os.path.join(root, path) for path in job["modules"]]
    places += [os.path.join(root, n) for n in job["names"] if not _is_namespace(root + n)]
    places += [os.path.join(checkout, path) for checkout in checkouts for path in job["tests"]]
    for checkout in checkouts:
        if any(os.path.exists(os.path.join(checkout, name)) for name in _PROJECT_FILES):
            tops = {*job["tops"], "build", "dist"} - (_SYSTEM if checkout == "/" else set())
            places += [os.path.join(checkout, name) for name in tops]
            break
    for path in places:
        _remove(path)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)
        cache, stem = (
            os.path.join(os.path.dirname(path), "__pycache__"),
            os.path.basename(path)[:-2],
        )
        for name in os.listdir(cache) if path.endswith(".py") and os.path.isdir(cache) else ():
            if name.startswith(stem):
                os.remove(os.path.join(cache, name))


if __name__ == "__main__":
    with open(sys.argv[1]) as given:
        order = json.load(given)
    os.remove(sys.argv[1])
    os.chdir("/")
    scrub(order)
