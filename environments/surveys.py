"""Finds the repository and the Python in an image, and reads what a build has left there."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from .installers import BuildError
from .sandboxes.base import GUEST
from .sandboxes.containers import Container
from .trees import File, Tree

_OLDEST_PYTHON = (3, 9)  # that the supervisor runs on
_OLDEST_TOOLS = {"pytest": (7, 0), "pluggy": (1, 2)}  # that its plugins work with
_CONDAS = ("/opt/miniconda3", "/opt/conda")
_SECONDS = 600
# None of it is the repository's own, and it can be far larger.
_DROP_BULK = (
    "find . -name .git -prune -exec rm -rf {} + ; rm -rf .tox .nox;"
    ' for d in * .[!.]*; do [ -e "$d/pyvenv.cfg" -o -d "$d/conda-meta" ] && rm -rf "$d"; done; true'
)


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    packages: dict[str, str]  # with their versions

    @property
    def has_pytest(self) -> bool:
        return all(
            tuple(map(int, re.findall(r"\d+", self.packages.get(name, ""))[:2])) >= oldest
            for name, oldest in _OLDEST_TOOLS.items()
        )

    @property
    def lock(self) -> tuple[str, ...]:
        return tuple(f"{name}=={version}" for name, version in sorted(self.packages.items()))


def find_interpreter(box: Container, script: str = "") -> Interpreter:
    """The one that a row's `script` activates, or else the likeliest. Raises BuildError."""
    named = re.findall(r"conda activate +([\w.-]+)", script)
    homes = [*re.findall(r"(?:source|\.) +(\S+)/bin/activate *$", script, re.M)]
    homes = [f"{conda}/envs/{name}" for name in (*named, "testbed") for conda in _CONDAS] + homes
    paths = [posixpath.join(box.workdir, home, "bin/python") for home in (*homes, ".venv", "venv")]
    first = f'for p in {shlex.join(paths)} python python3; do command -v "$p" && break; done'
    if not (path := box.run(first, 60, user="0")[1].strip()):
        raise BuildError("Its image has no Python, which taskmill's supervisor needs. Install one")
    program = shlex.join([path, "-c", (GUEST / "survey.py").read_text()])
    said = box.run(f"cd / && {program}", _SECONDS, user="0", log_bytes=1 << 20)[1]
    found = re.search(r"(?m)^survey=(.*)", said)
    facts = json.loads(found[1]) if found else None
    if facts is None or tuple(facts["version"]) < _OLDEST_PYTHON:
        oldest = ".".join(map(str, _OLDEST_PYTHON))
        raise BuildError(f"The Python in its image, {path}, is older than {oldest} or does not run")
    return Interpreter(facts["path"], ".".join(map(str, facts["version"])), facts["versions"])


def find_workdir(box: Container, others: Sequence[str]) -> str:
    """The first git repository of the image's working folder and `others`, or else the former."""
    places = shlex.join([box.workdir, *others])
    found = box.run(f'for d in {places}; do [ -e "$d/.git" ] && echo "$d" && break; done', 60)[1]
    return found.strip() or box.workdir


def tracked_paths(box: Container) -> set[str] | None:
    """None if git does not know the folder."""
    listing = "git -c safe.directory='*' ls-files -z --recurse-submodules > /tmp/tracked"
    trusting = "git config --system --add safe.directory '*'"
    if box.run(f"{trusting}; {listing}", _SECONDS, user="0")[0] != 0:
        return None
    paths = box.read_files(["/tmp/tracked"])["/tmp/tracked"].data.split(b"\0")
    return {path.decode(errors="surrogateescape") for path in paths}


def take_files(box: Container) -> dict[str, File]:
    """The working folder, less history and virtual environments, which this deletes."""
    box.run(_DROP_BULK, _SECONDS, user="0")
    return {path.partition("/")[2]: file for path, file in box.read(f"{box.workdir}/.").items()}


def bytecode_of(box: Container, interpreter: Interpreter, tree: Tree) -> Tree:
    """Checked by hash, as the workbench's own is."""
    folder = "/tmp/taskmill-bytecode"
    box.write(folder, {p: f for p, f in tree.items() if p.endswith(".py") and f.mode != "link"})
    options = "-I -m compileall -qq --invalidation-mode checked-hash ."
    box.run(f"cd {folder} && {shlex.quote(interpreter.path)} {options}", _SECONDS, user="0")
    found = ((path.partition("/")[2], file) for path, file in box.read(folder).items())
    return {path: file for path, file in found if path.endswith(".pyc")}
