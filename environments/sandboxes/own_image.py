"""The sandbox of an environment that has an image of its own, whichever back end is chosen.

It is as the docker back end's. The image lends its Python and packages, and the tree is sent.
"""

import json
import posixpath
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...warehouse.disks import says_full
from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.layout import locked, publishing
from ...warehouse.records import Environment
from ..guest.scrub import fingerprints
from ..installers import BuildError
from ..runtimes import install_apart
from ..testpaths import is_program_path, is_test_path
from ..trees import File, Tree, is_within, read_tree
from .base import GUEST_INSIDE, RUNTIME_INSIDE, SCRATCH_INSIDE, SYSTEM_PATH, Channel, Plan, assigned
from .containers import container
from .docker import supervised
from .engine import BASE_LABEL, LABEL, REPO_LABEL, engine
from .fetching import Image, ImageStore
from .images import guest_files, image_id, own_image_name

if TYPE_CHECKING:
    from docker import APIClient

_ADDED = f"{RUNTIME_INSIDE}/added"
_SECONDS = 1800
_FEWEST_LINES = 3  # by which a copy of a file is told


class UnfitImage(Fault):
    """The supervisor cannot run in it."""


@dataclass(frozen=True)
class ImageSandbox:
    name = "docker"
    isolated = True

    environment: Environment
    store: ImageStore

    def problem(self) -> str | None:
        return None

    def trial(self) -> str | None:
        return None

    @contextmanager
    def start(self, plan: Plan) -> Iterator[Channel]:
        command = (self.environment.interpreter or "", f"{GUEST_INSIDE}/launch.py")
        with self.prepared(plan) as name:
            variables = self.variables(plan, name)
            with supervised(lambda _: name, command, variables, plan) as channel:
                yield channel

    @contextmanager
    def prepared(self, plan: Plan) -> Iterator[str]:
        """The name of the image with the supervisor, and without the repository."""
        environment = self.environment
        name = own_image_name(environment)
        with self.store.using(Image(environment.image or "", environment.image_digest)) as base:
            with engine() as api, locked(plan.cache / "images" / digest(name), wait=True):
                if image_id(api, name) is None:
                    self._make(base, name, plan)
            yield name

    def variables(self, plan: Plan, image: str) -> dict[str, str]:
        """They go over the image's own, whose search paths are kept."""
        with engine() as api:
            given = _variables_of(api, image)
        ours = plan.variables(RUNTIME_INSIDE, SCRATCH_INSIDE)
        programs = [f"{RUNTIME_INSIDE}/bin", posixpath.dirname(self.environment.interpreter or "")]
        return ours | {
            "PATH": ":".join([*programs, given.get("PATH", SYSTEM_PATH)]),
            "PYTHONPATH": ":".join(filter(None, (ours["PYTHONPATH"], *self._search(given)))),
            "TASKMILL_RUNTIME": RUNTIME_INSIDE,
        }

    def _search(self, given: dict[str, str]) -> tuple[str, str]:
        return _ADDED * bool(self.environment.added), given.get("PYTHONPATH", "")

    def _make(self, base: str, name: str, plan: Plan) -> None:
        environment, python = self.environment, shlex.quote(self.environment.interpreter or "")
        files = {f"{GUEST_INSIDE}/{path.name}": File(path.read_bytes()) for path in guest_files()}
        files[f"{RUNTIME_INSIDE}/bin/python"] = File(
            f'#!/bin/sh\nexec {python} "$@"\n'.encode(), "executable"
        )
        files |= {f"{_ADDED}/{path}": file for path, file in self._pytest(plan.cache).items()}
        files["/tmp/scrub.json"] = File(json.dumps(self._order(plan.runtime)).encode())
        # A sandbox cannot write bytecode, so what every job imports is compiled now.
        steps = [
            f"{python} -I {GUEST_INSIDE}/scrub.py /tmp/scrub.json",
            f"{python} -I -m compileall -qq {GUEST_INSIDE}",
            *[f"{python} -c 'import pytest, doctest'"] * (environment.test_command is None),
            f"chmod -R a+rX {RUNTIME_INSIDE} {GUEST_INSIDE}",
        ]
        with container(base, "/", plan.limits, _SECONDS + 60) as box:
            box.write("/", files)
            search = ":".join(filter(None, self._search(_variables_of(box.api, base))))
            variables = {"PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": ""}
            status, said = box.run(" && ".join(steps), _SECONDS, variables, user="0")
            if status != 0 and says_full(said):
                raise Fault(f"The Docker engine's disk is full: {' '.join(said.split())[-300:]}")
            if status != 0:
                raise UnfitImage(
                    f"The image of {environment.repo_id} cannot run pytest once every copy of that "
                    f"library is out of it: {' '.join(said.split())[-300:]}"
                )
            box.commit(name, {LABEL: "image", REPO_LABEL: environment.repo_id, BASE_LABEL: base})

    def _pytest(self, cache: Path) -> Tree:
        python, lock = self.environment.python, self.environment.added
        if not lock:
            return {}
        folder = cache / "runtimes" / digest("apart", python, *lock)
        with locked(folder.with_suffix(".lock"), wait=True):
            if not folder.is_dir():
                try:
                    with publishing(folder) as draft:
                        install_apart(draft, python, lock)
                except BuildError as error:
                    raise Fault(f"{self.environment.repo_id}: {error}") from error
        return read_tree(folder)

    def _order(self, folder: Path) -> dict[str, object]:
        """What `guest/scrub.py` looks for. A module goes by its path from its import root."""
        environment, tree = self.environment, read_tree(folder / "tree")
        modules = {}
        for path, file in tree.items():
            home = next((p for p in environment.packages if is_within(path, p)), None)
            is_own = home is not None or not environment.packages
            if is_own and is_program_path(path) and not is_test_path(path, any_language=True):
                inner = posixpath.relpath(path, posixpath.dirname(home or "") or ".")
                modules[inner] = sorted(fingerprints(file.data))
        tests = [path for path in tree if is_test_path(path, any_language=True)]
        own_tests = {path: sorted(fingerprints(tree[path].data)) for path in tests if "/" in path}
        return {
            "name": environment.repo_id,
            "names": [*map(posixpath.basename, environment.packages)] or [environment.repo_id],
            "modules": list(modules),
            "fingerprints": {
                p: f for p, f in (modules | own_tests).items() if len(f) >= _FEWEST_LINES
            },
            "tests": tests,
            "tops": sorted({path.partition("/")[0] for path in tree}),
            "workdir": environment.workdir,
            "installed": environment.installed,
            "runtime": RUNTIME_INSIDE,
            "tree": f"{SCRATCH_INSIDE}/repo",
        }


def _variables_of(api: "APIClient", image: str) -> dict[str, str]:
    return assigned(api.inspect_image(image)["Config"].get("Env") or ())
