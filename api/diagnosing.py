"""The `doctor` operation: what works on this machine, and how to mend what does not."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Literal

from ..environments.installers import BuildError
from ..environments.interpreters import PYTHON_VERSION
from ..environments.runtimes import lock_requirements
from ..environments.sandboxes import Sandbox, backends
from ..warehouse.damage import damage, damaged_parts
from ..warehouse.errors import BadInput
from ..warehouse.layout import Layout
from .context import Context, log

State = Literal["ok", "warning", "broken"]

_LOW_DISK_GB = 2


@dataclass(frozen=True)
class Symptom:
    """`broken` stops taskmill as it is configured. A `warning` only takes something away."""

    subject: str
    state: State
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Symptom]
    sandbox: str | None  # the back end that commands would use

    @property
    def healthy(self) -> bool:
        return all(check.state != "broken" for check in self.checks)


def diagnose(context: Context) -> Diagnosis:
    wanted = context.settings.sandbox.backend
    log.info("Trying the sandboxes")
    every = backends(context.settings.sandbox.docker_image)
    problems = {name: sandbox.problem() or sandbox.trial() for name, sandbox in every.items()}
    usable = (name for name in every if problems[name] is None and wanted in ("auto", name))
    chosen = next(usable, None)
    sandboxes = [_sandbox(every[name], problems[name], wanted, chosen) for name in every]
    log.info("Asking the package index")
    found = [_git(), _index(), workspace := _workspace(context)]
    if context.layout.exists() and workspace.state != "broken":
        found.append(_parts(context.layout))
    return Diagnosis([*found, *sandboxes], chosen)


def _sandbox(sandbox: Sandbox, problem: str | None, wanted: str, chosen: str | None) -> Symptom:
    name = sandbox.name
    if problem:
        return Symptom(name, "broken" if name == wanted else "warning", problem)
    use = "In use." if name == chosen else f'To use it, set sandbox.backend = "{name}".'
    if sandbox.isolated:
        return Symptom(name, "ok", f"Works, and isolates. {use}")
    if name != chosen:
        return Symptom(name, "ok", "Works, and isolates nothing.")
    detail = "In use. It isolates nothing, so a model's patches need bwrap or docker."
    return Symptom(name, "warning", detail)


def _git() -> Symptom:
    if shutil.which("git") is None:
        return Symptom("git", "broken", "It is not on PATH. Install it.")
    version = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout
    return Symptom("git", "ok", f"Version {version.removeprefix('git version').strip()}.")


def _index() -> Symptom:
    try:
        lock_requirements(("pytest",))
    except (BuildError, OSError) as error:
        remedy = "No source can be built. Check the network, or set PIP_INDEX_URL."
        return Symptom("packages", "warning", f"{remedy} {error}")
    return Symptom("packages", "ok", f"The index has pytest for Python {PYTHON_VERSION}.")


def _parts(layout: Layout) -> Symptom:
    log.info("Reading every part")
    if damaged := damaged_parts(layout, thoroughly=True):
        return Symptom("parts", "broken", str(damage(damaged)).replace("\n", " "))
    return Symptom("parts", "ok", "Every stored row can be read.")


def _workspace(context: Context) -> Symptom:
    layout = context.layout
    place = next(folder for folder in (layout.root, *layout.root.parents) if folder.exists())
    try:
        layout.check_usable()
    except BadInput as error:
        return Symptom("workspace", "broken", str(error))
    if not place.is_dir() or not os.access(place, os.W_OK | os.X_OK):
        return Symptom("workspace", "broken", f"{place} cannot be written. Name another with -w.")
    free = shutil.disk_usage(place).free / 1e9
    detail = (
        f"{layout.root}{'' if layout.exists() else ' (not made yet)'}, with {free:.0f} GB free."
    )
    if free < _LOW_DISK_GB:
        return Symptom("workspace", "warning", f"{detail} Free some space before a run.")
    return Symptom("workspace", "ok", detail)
