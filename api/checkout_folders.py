"""A checkout's folder on this machine, and the commands that work in it."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..datasets.exports.packing.contents import start_modules
from ..datasets.exports.packing.parts import variables_of
from ..environments.git import write_repository
from ..environments.trees import Tree, write_tree
from ..environments.workbench import Workbench
from ..verifiers.in_image import ImageProblem
from ..verifiers.problems import Problem


@dataclass(frozen=True)
class Folder:
    path: Path
    commit: str
    python: str | None = None
    test_command: str | None = None


def write_folder(problem: Problem | ImageProblem, shown: Tree, path: Path) -> Folder | None:
    """None for a task that has no files, or is about a history which the folder would lack."""
    if not shown or (isinstance(problem, ImageProblem) and problem.settings.keeps_history):
        return None
    bench = problem.bench if isinstance(problem, Problem) else None
    is_here = bench is not None and not bench.environment.image
    modules = start_modules(bench, shown) if bench and is_here else {}
    write_repository(shown, path, excluded=(*(bench.untracked if bench else ()), "junit.xml"))
    commit = (path / ".git/refs/heads/main").read_text().strip()
    if bench is None or not is_here:  # its dependencies are in its image alone
        return Folder(path, commit)
    write_tree(modules, path)
    if bench.environment.installed:
        shutil.copytree(bench.folder / "installed", path, symlinks=True, dirs_exist_ok=True)
    python, tests = _commands(bench, path)
    # Services are made for a loopback of their own, and would take this machine's ports.
    return Folder(path, commit, python, None if bench.environment.start else tests)


def _commands(bench: Workbench, folder: Path) -> tuple[str | None, str]:
    environment, in_shell = bench.environment, f"sh -c {shlex.quote(bench.test_line())}"
    own = "".join(f"{name}={shlex.quote(value)} " for name, value in variables_of(bench).items())
    if environment.test_command is not None:
        variables = 'JUNIT_XML="$PWD/junit.xml" PATH="$PWD/node_modules/.bin:$PATH"'
        return None, f"{own}{variables} {in_shell}"
    search_path = [*(folder / root for root in bench.import_roots), bench.folder / "site"]
    variables = f"{own}PYTHONHASHSEED=0 PYTHONPATH={shlex.quote(':'.join(map(str, search_path)))}"
    programs = shlex.quote(str(bench.runtime / "bin"))
    python = f"{variables} {shlex.quote(str(bench.runtime / 'bin/python'))}"
    if environment.build_command:  # which may call any of the environment's programs
        return python, f'{variables} PATH={programs}:"$PATH" {in_shell}'
    return python, bench.test_line(python)
