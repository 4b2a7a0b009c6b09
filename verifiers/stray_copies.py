"""Finds where a row's image holds the answer outside its working folder, in any language."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from ..environments.guest.scrub import fingerprints
from ..environments.sandboxes.containers import Container
from ..environments.trees import File, Tree, changed_paths

_SECONDS = 600
_STANDARD_LIBRARY = re.compile(r"/lib/python3[\d.]*/(?!.*-packages/)")


def cleaning(box: Container, before: Tree, after: Tree, commit: str) -> tuple[str, ...]:
    """Commands after which a copy of a fixed file has the start's text, and each clone is gone."""
    changed = [path for path in changed_paths(before, after) if path in after]
    found = _elsewhere(box, ["*/.git", *(f"*/{_ending(path)}" for path in changed)])
    commands = list(_clones(box, commit, found))
    for path in changed:
        named = (p for p in found if p.endswith(f"/{_ending(path)}"))
        for copy, file in box.read_files(
            p for p in named if not _STANDARD_LIBRARY.search(p)
        ).items():
            if _holds(file, before.get(path, File(b"")), after[path]):
                cache = posixpath.join(posixpath.dirname(copy), "__pycache__")
                change = ["cp", "--", path, copy] if path in before else ["rm", "-f", copy]
                commands += [shlex.join(change), shlex.join(["rm", "-rf", cache])]
    return tuple(commands)


def _ending(path: str) -> str:
    """As much of a path as an installed copy is sure to share."""
    return "/".join(re.sub(r"^(src|lib)/", "", path).split("/")[-2:])


def _elsewhere(box: Container, patterns: list[str]) -> list[str]:
    tests = " -o ".join(f"-path {shlex.quote(pattern)}" for pattern in patterns)
    search = f'find / -xdev -path "$(pwd -P)" -prune -o \\( {tests} \\) -print 2>/dev/null'
    return sorted(box.run(search, _SECONDS, user="0", log_bytes=1 << 24)[1].splitlines())


def _clones(box: Container, commit: str, found: list[str]) -> Iterator[str]:
    for folder in (path for path in found if path.endswith("/.git")):
        asking = shlex.join(["git", f"--git-dir={folder}", "cat-file", "-e", commit])
        if box.run(asking, 60, user="0")[0] == 0:
            yield shlex.join(["rm", "-rf", folder])


def _holds(copy: File, start: File, solved: File) -> bool:
    """It must be like the whole file too, since many a dependency has an index.js."""
    whole, theirs = fingerprints(solved.data), fingerprints(copy.data)
    wanted = (whole, whole - fingerprints(start.data))
    is_same = bool(solved.data.strip()) and copy.data == solved.data
    return is_same or all(len(lines & theirs) > len(lines) / 2 for lines in wanted)
