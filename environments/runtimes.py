"""Virtual environments that hold a lock's packages and never the library under test.

Environments with the same lock share one. It lives in the cache and is made again when missing.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.layout import locked, publishing
from .installers import BuildError, uv

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def base_python() -> str:
    """The interpreter behind taskmill's own virtual environment."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def lock_requirements(requirements: tuple[str, ...]) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory(prefix="taskmill-") as folder:
        listing = Path(folder, "requirements.in")
        listing.write_text("\n".join(requirements))
        options = (
            "--python",
            base_python(),
            "--no-header",
            "--no-annotate",
            "--quiet",
            "-o",
            f"{listing}.txt",
        )
        uv("pip", "compile", *options, listing, doing="Resolving its dependencies")
        return tuple(Path(f"{listing}.txt").read_text().splitlines())


def runtime_id(python: str, lock: tuple[str, ...]) -> str:
    return digest(python, *lock)


def ensure_runtime(cache: Path, python: str, lock: tuple[str, ...]) -> Path:
    runtime = cache / "runtimes" / runtime_id(python, lock)
    if (runtime / "bin/python").exists():
        return runtime
    with locked(runtime.with_suffix(".lock"), wait=True):
        if not (runtime / "bin/python").exists():
            shutil.rmtree(runtime, ignore_errors=True)  # its interpreter has gone
            with publishing(runtime) as draft:
                _install(draft, python, lock)
    return runtime


def _install(folder: Path, python: str, lock: tuple[str, ...]) -> None:
    interpreter = base_python()
    if python != PYTHON_VERSION:
        try:
            found = uv("python", "find", "--system", python, doing="Finding Python")
        except BuildError:
            raise Fault(
                f"This environment was built for Python {python}, which is not installed. "
                "Install it, or add the source to a new workspace."
            ) from None
        interpreter = os.path.realpath(found.strip())
    uv(
        "venv",
        "--relocatable",
        "--python",
        interpreter,
        folder,
        doing="Making a virtual environment",
    )
    options = ("--python", folder / "bin/python", "--no-deps", "--compile-bytecode")
    uv("pip", "install", *options, "--link-mode=copy", *lock, doing="Installing its dependencies")
