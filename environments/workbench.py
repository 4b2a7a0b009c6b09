"""An environment's files on this machine, and the sandbox in which to run them."""

import posixpath
import re
import resource
import shlex
import subprocess
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from ..warehouse.errors import Fault
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .extensions import COMPILED, NATIVE, Extensions
from .git import apply_patch
from .installers import BuildError
from .patches import PatchError
from .recipes import Recipe
from .runtimes import ensure_runtime
from .sandboxes.base import Limits, Plan, Sandbox, library_names
from .secrets import grant_for
from .testpaths import is_beside_code, is_program_path, is_test_path
from .trees import File, Tree, is_within, read_tree, shared, write_tree

_PAGE_BYTES = resource.getpagesize()
_LOADING_FLOOR_SECONDS, _LOADING_FACTOR = 20, 30


@dataclass(frozen=True)
class Workbench:
    environment: Environment
    layout: Layout
    sandbox: Sandbox
    limits: Limits
    withheld: frozenset[str] = field(default=frozenset(), kw_only=True)  # as in a `Grant`

    @property
    def folder(self) -> Path:
        """Holds `tree`, the unchanged source, `site`, its metadata, and what was built of it."""
        environment = self.environment
        return self.layout.environments / (environment.base_id or environment.environment_id)

    @cached_property
    def tree(self) -> Tree:
        return self.patched(self.base_tree, self.environment.base_patch)

    def patched(self, tree: Tree, patch: bytes) -> Tree:
        """With a stored patch, which applies unless the workspace has been tampered with."""
        try:
            return apply_patch(tree, patch) if patch else tree
        except PatchError as error:
            raise Fault(
                f"The files in {self.folder} have changed since tasks were made from them "
                f"({error}). Restore them from a backup."
            ) from error

    @cached_property
    def base_tree(self) -> Tree:
        if not (self.folder / "tree").is_dir():
            raise Fault(f"{self.folder} is missing from the workspace. Restore it from a backup.")
        # An imported pool has an environment for each of a repository's rows.
        return shared(read_tree(self.folder / "tree"))

    @cached_property
    def runtime(self) -> Path:
        """For an environment in an image of its own, the folder of what is added to that."""
        if self.environment.image:
            return self.folder
        grant = partial(grant_for, Recipe.parse(self.environment.recipe), self.withheld)
        try:
            python, lock = self.environment.python, self.environment.lock
            installed = self.folder / "installed" if self.environment.installed else None
            return ensure_runtime(self.layout.cache, python, lock, installed, grant)
        except BuildError as error:
            raise Fault(f"{self.environment.repo_id}: {error}") from error

    @cached_property
    def proofs(self) -> set[object]:
        """The parts of verifiers that the reference has passed in this sandbox, on this machine."""
        return set()

    @cached_property
    def extensions(self) -> Extensions:
        return Extensions(self)

    @property
    def untracked(self) -> tuple[str, ...]:
        """What lies in an agent's tree, or a build puts there, and is no part of a patch."""
        environment = self.environment
        building = ("build",) if environment.build_command else ()
        return (*environment.installed, *environment.compiled, *building)

    @property
    def import_roots(self) -> tuple[str, ...]:
        return tuple(sorted(set(map(posixpath.dirname, self.environment.packages))))

    @property
    def loading_limit(self) -> float:
        """Seconds that imports and collection may take, before any test's or case's own time."""
        return max(_LOADING_FLOOR_SECONDS, _LOADING_FACTOR * self.environment.load_seconds)

    def test_line(self, python: str = "python") -> str:
        """The shell command with which an agent runs the tests."""
        environment = self.environment
        options = (o for o in environment.test_options if not o.startswith("--taskmill"))
        tests = environment.test_command or f"{python} {shlex.join(['-m', 'pytest', *options])}"
        build = re.sub(r"^python(?= )", lambda _: python, environment.build_command or "")
        return f"{build} && {tests}" if build else tests

    def is_library(self, path: str) -> bool:
        """Whether a submission's change to this path counts. All else is the trusted copy's."""
        packages = self.environment.packages
        inside = any(is_within(path, p) for p in packages) if packages else is_program_path(path)
        if self.environment.compiled and (NATIVE.search(path) or COMPILED.search(path)):
            inside = self._is_compiled_from(path)
        compiled = "__pycache__" in path.split("/") or path.endswith((".pyc", ".pyo"))
        return inside and not compiled and not self.is_test(path)

    def _is_compiled_from(self, path: str) -> bool:
        """Wherever it lies. What Cython writes beside its source is no source."""
        base = self.base_tree
        is_written = path not in base and f"{posixpath.splitext(path)[0]}.pyx" in base
        is_apart = is_beside_code(path) or path.startswith("build/")
        return self.extensions.is_source(path) and not is_written and not is_apart

    def is_test(self, path: str) -> bool:
        """Whether the path holds tests, or their fixtures and data."""
        any_language = self.environment.test_command is not None
        return is_test_path(path, any_language=any_language) or path in self.environment.test_files

    def library(self, tree: Tree) -> dict[str, File]:
        return {path: file for path, file in tree.items() if self.is_library(path)}

    def modules(self, tree: Tree) -> list[str]:
        files = self.library(tree).items()
        return [path for path, file in files if path.endswith(".py") and file.mode != "link"]

    def scratch_files(self, tree: Tree, *, compiled: bool = True) -> dict[str, File]:
        """All that a sandbox is sent. A changed file gets no bytecode, which is its answer.

        That gap would show an agent where the fault is, and so would the order of the files' times.
        """
        unchanged = (p for p, file in tree.items() if compiled and self.base_tree.get(p) == file)
        bytecode = dict(self._bytecode[path] for path in unchanged if path in self._bytecode)
        sources = {p: file for p, file in tree.items() if "__pycache__" not in p.split("/")}
        files = {f"repo/{path}": file for path, file in sorted((sources | bytecode).items())}
        # The last stops pytest from looking for its configuration in the folders above.
        return {**files, **self._metadata, "pytest.ini": File(b"")}

    def plan(self, tree: Tree) -> Plan:
        """With room for this tree, and for the tests to be put back into it."""
        files = self.scratch_files({**self.tree, **tree, **self.extensions.of_base}).values()
        return Plan(
            runtime=self.runtime,
            python=self.environment.python,
            packages=library_names(self.environment),
            import_roots=self.import_roots,
            limits=self.limits,
            tree_bytes=sum(len(file.data) + _PAGE_BYTES for file in files),
            workspace=self.layout.root,
            cache=self.layout.cache,
            assignments=self.environment.variables,
        )

    @cached_property
    def _metadata(self) -> dict[str, File]:
        return {f"site/{path}": file for path, file in read_tree(self.folder / "site").items()}

    @cached_property
    def _bytecode(self) -> dict[str, tuple[str, File]]:
        folder = self.layout.cache / "bytecode" / self.folder.name
        if self.environment.image:  # only that has its Python
            folder = self.folder / "bytecode"
        else:
            with locked(folder.with_suffix(".lock"), wait=True):
                if not folder.is_dir():
                    with publishing(folder) as draft:
                        self._compile(draft)
        compiled = {}
        for path, file in shared(read_tree(folder)).items():
            parent, name = path.rsplit("__pycache__/", 1)
            compiled[f"{parent}{name.rsplit('.', 2)[0]}.py"] = (path, file)
        return compiled

    def _compile(self, folder: Path) -> None:
        """Checked by hash, so Python passes over the bytecode of a file that a job has replaced."""
        modules = {
            p: f for p, f in self.base_tree.items() if p.endswith(".py") and f.mode != "link"
        }
        write_tree(modules, folder)
        options = ["-qq", "--invalidation-mode", "checked-hash", "."]
        command = [self.runtime / "bin/python", "-I", "-m", "compileall", *options]
        subprocess.run(command, cwd=folder, capture_output=True)  # a file may not be valid Python
        for path in modules:
            (folder / path).unlink()
