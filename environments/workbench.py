"""An environment's files on this machine, and the sandbox in which to run them."""

import posixpath
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..warehouse.errors import Fault
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .installers import BuildError
from .projects import is_test_path
from .runtimes import ensure_runtime
from .sandboxes import Sandbox
from .trees import File, Tree, read_tree, write_tree


@dataclass(frozen=True)
class Workbench:
    environment: Environment
    layout: Layout
    sandbox: Sandbox
    memory_mb: int

    @property
    def folder(self) -> Path:
        """Holds `tree`, the unchanged source, and `site`, the project's metadata."""
        return self.layout.environments / self.environment.environment_id

    @cached_property
    def tree(self) -> Tree:
        if not (self.folder / "tree").is_dir():
            raise Fault(f"{self.folder} is missing from the workspace. Restore it from a backup.")
        return read_tree(self.folder / "tree")

    @cached_property
    def runtime(self) -> Path:
        try:
            return ensure_runtime(self.layout.cache, self.environment.python, self.environment.lock)
        except BuildError as error:
            raise Fault(f"{self.environment.repo_id}: {error}") from error

    @property
    def import_roots(self) -> list[str]:
        return sorted({posixpath.dirname(package) for package in self.environment.packages})

    def is_library(self, path: str) -> bool:
        """Whether a submission's change to this path counts. All else is the trusted copy's."""
        inside = any(f"{path}/".startswith(f"{package}/") for package in self.environment.packages)
        compiled = "__pycache__" in path.split("/") or path.endswith((".pyc", ".pyo"))
        return inside and not compiled and not is_test_path(path)

    def library(self, tree: Tree) -> dict[str, File]:
        return {path: file for path, file in tree.items() if self.is_library(path)}

    def modules(self, tree: Tree) -> list[str]:
        files = self.library(tree).items()
        return [path for path, file in files if path.endswith(".py") and file.mode != "link"]

    def lay_out(self, tree: Tree, scratch: Path) -> None:
        """Fill a sandbox's scratch folder. A changed file gets no bytecode, which is its answer."""
        unchanged = (path for path, file in tree.items() if self.tree.get(path) == file)
        bytecode = dict(self._bytecode[path] for path in unchanged if path in self._bytecode)
        write_tree({**tree, **bytecode}, scratch / "repo")
        shutil.copytree(self.folder / "site", scratch / "site")
        (scratch / "home").mkdir()
        (scratch / "tmp").mkdir()
        # Stops pytest from looking for its configuration in the folders above.
        (scratch / "pytest.ini").touch()

    @cached_property
    def _bytecode(self) -> dict[str, tuple[str, File]]:
        folder = self.layout.cache / "bytecode" / self.environment.environment_id
        with locked(folder.with_suffix(".lock"), wait=True):
            if not folder.is_dir():
                with publishing(folder) as draft:
                    self._compile(draft)
        compiled = {}
        for path, file in read_tree(folder).items():
            parent, name = path.rsplit("__pycache__/", 1)
            compiled[f"{parent}{name.rsplit('.', 2)[0]}.py"] = (path, file)
        return compiled

    def _compile(self, folder: Path) -> None:
        """Checked by hash, so Python passes over the bytecode of a file that a job has replaced."""
        modules = {p: f for p, f in self.tree.items() if p.endswith(".py") and f.mode != "link"}
        write_tree(modules, folder)
        options = ["-qq", "--invalidation-mode", "checked-hash", "."]
        command = [self.runtime / "bin/python", "-I", "-m", "compileall", *options]
        subprocess.run(command, cwd=folder, capture_output=True)  # a file may not be valid Python
        for path in modules:
            (folder / path).unlink()
