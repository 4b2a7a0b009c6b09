"""Turns a source into an environment."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..warehouse.ids import digest
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .baseline import Baseline, measure_baseline
from .copies import installed_copy, vendored_copy
from .installers import BuildError, ToolError
from .projects import Project, dependencies_id, inspect_project
from .recipes import Recipe
from .runtimes import ensure_runtime, lock_requirements, run_setup
from .sandboxes import Limits, Sandbox
from .sources import Source, fetch_source
from .trees import Tree, tree_id, write_tree
from .workbench import Workbench


@dataclass(frozen=True)
class Build:
    """One of three: a new environment with its baseline, a known environment, or a failure."""

    source: Source
    environment: Environment | None = None
    baseline: Baseline | None = None
    commit: str | None = None
    failure: str | None = None
    may_pass: bool = False  # the failure


@dataclass(frozen=True)
class Builder:
    layout: Layout
    sandbox: Sandbox
    limits: Limits

    def build(self, source: Source, recipe: Recipe, known: Mapping[str, Environment]) -> Build:
        """`known` gives the workspace's environments by `build_key`."""
        try:
            tree, commit = fetch_source(source, self.layout.cache)
            if found := known.get(build_key(tree_id(tree), recipe.text)):
                return Build(source, found, commit=commit)
            baseline, environment = self.measure(self.prepare(tree, source.short_name, recipe))
            return Build(source, environment, baseline, commit)
        except (BuildError, PermissionError) as error:
            return Build(source, failure=str(error).strip(), may_pass=isinstance(error, ToolError))

    def prepare(self, tree: Tree, name: str, recipe: Recipe) -> Workbench:
        """Install what the tree needs, and put it in the workspace. Raises BuildError."""
        project, fetched = inspect_project(tree, name, recipe), tree_id(tree)
        lock = self._lock(project, tree)
        environment_id = digest(build_key(fetched, recipe.text), project.python, *lock)
        folder = self.layout.environments / environment_id
        # Two names for the same files may be building at once.
        with locked(self.layout.cache / "builds" / environment_id, wait=True):
            if not folder.is_dir():
                with publishing(folder) as draft:
                    write_tree({**tree, **project.generated}, draft / "tree")
                    write_tree(project.metadata, draft / "site")
                    _set_up(project, tree, draft)
        listing = folder / "installed.txt"
        environment = Environment(
            environment_id=environment_id,
            repo_id=project.name,
            version=project.version,
            tree_id=fetched,
            python=project.python,
            lock=lock,
            packages=project.packages,
            licence=project.licence,
            recipe=recipe.text,
            test_options=project.test_options,
            test_command=project.test_command,
            installed=tuple(listing.read_text().splitlines()) if project.setup else (),
            generated=tuple(project.generated),
            dependencies_id=dependencies_id(tree),
        )
        return self.bench(environment)

    def bench(self, environment: Environment) -> Workbench:
        return Workbench(environment, self.layout, self.sandbox, self.limits)

    def measure(self, bench: Workbench) -> tuple[Baseline, Environment]:
        with locked(self.layout.cache / "builds" / bench.environment.environment_id, wait=True):
            if not bench.folder.is_dir():
                raise BuildError("The same files failed to build under another name")
            try:
                return measure_baseline(bench)
            except BuildError:
                shutil.rmtree(bench.folder)
                raise

    def _lock(self, project: Project, tree: Tree) -> tuple[str, ...]:
        """Of the first plan that installs, and brings no copy of the library with it."""
        errors = []
        for plan in project.plans:
            try:
                lock = lock_requirements(plan, project.python)
                if project.test_command is None and project.name in map(_name, lock):
                    raise BuildError(
                        f"Its test dependencies, pytest included, need {project.name} itself. "
                        "That installed copy would hold the answer to every task"
                    )
                runtime = ensure_runtime(self.layout.cache, project.python, lock)
                _refuse_copy(vendored_copy(runtime, project.packages, tree))
                return lock
            except BuildError as error:
                errors.append(error)
        raise errors[-1]


def build_key(fetched: str, recipe: str) -> str:
    return digest(fetched, recipe)


def _set_up(project: Project, tree: Tree, folder: Path) -> None:
    """What set-up installs is kept with the tree, since running it again could give other files."""
    if project.setup:
        added = run_setup(project.setup, tree, folder / "installed")
        _refuse_copy(installed_copy(folder / "installed", project.name, tree))
        (folder / "installed.txt").write_text("".join(f"{path}\n" for path in added))


def _refuse_copy(place: str | None) -> None:
    if place:
        raise BuildError(
            f"Its test dependencies carry a copy of it in {place}, which would hold the answer "
            "to every task"
        )


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)
