"""Virtual environments that hold a lock's packages and never the library under test.

Environments with the same lock share one. It lives in the cache and is made again when missing.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.layout import locked, publishing
from ..warehouse.records import Environment
from .grants import Grant, current_grant, granted
from .installers import ToolError, shell, uv
from .interpreters import PYTHON_VERSION, find_python
from .leftovers import temporary_folder
from .secrets import in_folder, in_tree, refuse_traces
from .trees import File, Tree, write_tree


def lock_requirements(
    requirements: tuple[str, ...], python: str = PYTHON_VERSION, *, foreign: bool = False
) -> tuple[str, ...]:
    """A `foreign` Python is an image's, which this machine need not have."""
    with temporary_folder() as folder:
        listing, lock = Path(folder, "requirements.in"), Path(folder, "requirements.txt")
        listing.write_text("\n".join(requirements))
        target = _foreign(python) if foreign else ("--python", _interpreter(python))
        options = (*target, "--no-header", "--no-annotate", "--quiet")
        uv("pip", "compile", *options, "-o", lock, listing, doing="Resolving its dependencies")
        refuse_traces(in_tree({"the lock": File(lock.read_bytes())}), "the store")
        return tuple(lock.read_text().splitlines())


def index_answers() -> bool:
    """Tells an outage from a build that fails for good. Every index must have pytest."""
    with temporary_folder() as folder:
        try:
            options = ("--dry-run", "--no-cache", "--no-deps", "--target", folder)
            uv("pip", "install", *options, *_foreign(PYTHON_VERSION), "pytest", doing="Asking")
        except ToolError:
            return False
    return True


def runtime_id(environment: Environment) -> str:
    """An environment with set-up commands has one to itself, and its revisions."""
    owner = [environment.base_id or environment.environment_id] * bool(environment.installed)
    return digest(environment.python, *environment.lock, *owner)


def ensure_runtime(
    cache: Path,
    python: str,
    lock: tuple[str, ...],
    installed: Path | None = None,
    grant: Callable[[], Grant] = current_grant,
) -> Path:
    """`installed` is the folder of that name in an environment's own.

    The `grant` is asked for only if something must be installed.
    """
    owner = [installed.parent.name] if installed else []
    runtime = cache / "runtimes" / digest(python, *lock, *owner)
    if (runtime / "bin/python").exists():
        return runtime
    with locked(runtime.with_suffix(".lock"), wait=True):
        if not (runtime / "bin/python").exists():
            shutil.rmtree(runtime, ignore_errors=True)  # its interpreter has gone
            with granted(grant()), publishing(runtime) as draft:
                _install(draft, python, lock)
                refuse_traces(in_folder(draft), "its virtual environment")
                if installed:
                    shutil.copytree(installed, draft / "installed", symlinks=True)
    return runtime


def install_apart(folder: Path, python: str, lock: tuple[str, ...]) -> None:
    """Into a plain folder, for an image's Python."""
    options = ("--target", folder, "--no-deps", "--link-mode=copy", *_foreign(python))
    uv("pip", "install", *options, *lock, doing="Installing pytest")


def _foreign(python: str) -> tuple[str, ...]:
    return "--python", _interpreter(PYTHON_VERSION), "--python-version", python


def run_setup(commands: tuple[str, ...], tree: Tree, target: Path) -> list[str]:
    """Run the commands in a copy of the tree, and move the files and folders that they add."""
    with temporary_folder() as name:
        write_tree(tree, Path(name))
        for command in commands:
            shell(command, Path(name))
        folders = {str(parent) for path in tree for parent in Path(path).parents}
        added = sorted(_added(name, "", tree, folders))
        target.mkdir()
        for path in added:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(name, path), target / path)
    return added


def added_paths(tree: Tree, after: Tree) -> tuple[str, ...]:
    """The same list, from the files that were there afterwards."""
    known = {str(parent) for path in tree for parent in Path(path).parents}
    places = ([*map(str, Path(path).parents[::-1]), path] for path in after if path not in tree)
    return tuple(sorted({next(p for p in way if p not in known) for way in places}))


def _added(root: str, prefix: str, tree: Tree, folders: set[str]) -> Iterator[str]:
    for path in (prefix + name for name in os.listdir(os.path.join(root, prefix))):
        if path in folders:
            yield from _added(root, f"{path}/", tree, folders)
        elif path not in tree:
            yield path


def _interpreter(python: str) -> str:
    if (found := find_python(python)) is None:
        raise Fault(
            f"This environment was built for Python {python}, which is not installed. "
            "Install it, or add the source to a new workspace."
        )
    return found


def _install(folder: Path, python: str, lock: tuple[str, ...]) -> None:
    options = ("--relocatable", "--python", _interpreter(python))
    uv("venv", *options, folder, doing="Making a virtual environment")
    options = ("--python", folder / "bin/python", "--no-deps", "--compile-bytecode")
    uv("pip", "install", *options, "--link-mode=copy", *lock, doing="Installing its dependencies")
