"""Turns a source into an environment."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..warehouse.drafts import discard
from ..warehouse.errors import Fault
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .baseline import Baseline, measure_baseline
from .copies import files_in, installed_copy, refuse_copy, vendored_copy
from .designs import Design, build_key
from .extensions import DoesNotCompile
from .grants import granted
from .image_builds import design_in_image, remove_built
from .installers import BuildError, ToolError
from .leftovers import temporary_folder
from .preparations import NO_LOOPBACK
from .projects import Project, inspect_project, is_python_project
from .recipes import Recipe
from .runtimes import ensure_runtime, lock_requirements, run_setup
from .sandboxes import Limits, Sandbox
from .sandboxes.engine import engine
from .sandboxes.fetching import ImageStore
from .sandboxes.images import image_id
from .sandboxes.own_image import ImageSandbox, UnfitImage
from .secrets import grant_for, in_folder, in_tree, refuse_traces
from .sources import Source, fetch_source, without_environments
from .trees import File, Tree, read_tree, tree_id, write_tree
from .workbench import Workbench
from .workers import Worker


class _Purged(BuildError):
    def __init__(self, repo_id: str) -> None:
        super().__init__(repo_id)
        self.repo_id = repo_id

    def __str__(self) -> str:
        return f"{self.repo_id} was purged from this workspace, and is refused"


@dataclass(frozen=True)
class Build:
    """One of three: a new environment with its baseline, a known environment, or a failure."""

    source: Source
    environment: Environment | None = None
    baseline: Baseline | None = None
    commit: str | None = None
    failure: str | None = None
    may_pass: bool = False  # the failure
    lost: Environment | None = None  # that of the same files, whose image has gone
    purged: str | None = None  # the refused repository that it proved to be


@dataclass(frozen=True)
class Builder:
    layout: Layout
    sandbox: Sandbox
    limits: Limits
    images: ImageStore = field(default_factory=ImageStore)
    withheld: frozenset[str] = frozenset()  # the names of all sources' secrets
    refused: frozenset[str] = frozenset()  # the repositories that were purged

    def build(self, source: Source, recipe: Recipe, known: Mapping[str, Environment]) -> Build:
        """`known` gives the workspace's environments by `build_key`."""
        try:
            with self.access(recipe if source.kind != "folder" else Recipe()):
                tree, commit = fetch_source(source, self.layout.cache)
            found = known.get(build_key(tree_id(tree), recipe.text))
            if found and not (found.image and self._has_lost(found.image)):
                return Build(source, found, commit=commit)
            baseline, environment = self.measure(self.prepare(tree, source.short_name, recipe))
            return Build(source, environment, baseline, commit, lost=found)
        except _Purged as error:
            return Build(source, failure=str(error), purged=error.repo_id)
        except (BuildError, PermissionError) as error:
            return Build(source, failure=str(error).strip(), may_pass=isinstance(error, ToolError))
        except Fault as error:
            if not recipe.has_image:
                raise
            # The engine or the image is at fault, which other sources may not need.
            return Build(source, failure=str(error), may_pass=not isinstance(error, UnfitImage))

    def access(self, recipe: Recipe) -> AbstractContextManager[None]:
        """Meanwhile, tools get this source's secrets and no other's. Raises BuildError."""
        return granted(grant_for(recipe, self.withheld))

    def prepare(self, tree: Tree, name: str, recipe: Recipe) -> Workbench:
        """Install what the tree needs, and put it in the workspace. Raises BuildError."""
        with self.access(recipe):
            stored = {**tree, "its settings": File(recipe.text.encode())}
            refuse_traces(in_tree(stored), "the workspace")
            if recipe.has_image:
                design = design_in_image(tree, name, recipe, self.images, self._check)
            else:
                design = self._design_here(tree, name, recipe)
            bench = self.keep(design, is_built=False)
        return self._with_extensions(bench, design)

    def keep(self, design: Design, *, is_built: bool = True) -> Workbench:
        """If it `is_built`, its compiled modules are taken as they are."""
        environment, project = design.environment(), design.project
        folder = self.layout.environments / environment.environment_id
        # Two names for the same files may be building at once.
        with self._turn(environment):
            if not folder.is_dir():
                with publishing(folder) as draft:
                    compiled = {"compiled": project.compiled} if is_built else {}
                    for name, files in (design.folders | compiled).items():
                        write_tree(files, draft / name)
                    _set_up(project, design.tree, draft)
                    refuse_traces(in_folder(draft), "the workspace")
        if project.setup:
            listing = (folder / "installed.txt").read_text().splitlines()
            environment = replace(environment, installed=tuple(listing))
        return self.bench(environment)

    def bench(self, environment: Environment) -> Workbench:
        sandbox = ImageSandbox(environment, self.images) if environment.image else self.sandbox
        return Workbench(environment, self.layout, sandbox, self.limits, withheld=self.withheld)

    def measure(self, bench: Workbench) -> tuple[Baseline, Environment]:
        with self._turn(bench.environment):
            if not bench.folder.is_dir():
                raise BuildError("The same files failed to build under another name")
            try:
                return measure_baseline(bench)
            except BuildError:
                self._discard(bench)
                raise

    def _discard(self, bench: Workbench) -> None:
        discard(bench.folder)
        if bench.environment.image:
            remove_built(bench.environment)

    def _turn(self, environment: Environment) -> AbstractContextManager[None]:
        return locked(self.layout.cache / "builds" / environment.environment_id, wait=True)

    def _has_lost(self, image: str) -> bool:
        with engine() as api:
            return image_id(api, image) is None

    def _check(self, project: Project) -> None:
        if project.name in self.refused:
            raise _Purged(project.name)

    def _design_here(self, tree: Tree, name: str, recipe: Recipe) -> Design:
        if recipe.start and not self.sandbox.isolated:
            raise BuildError(NO_LOOPBACK)
        added = {}
        if recipe.setup and is_python_project(tree, recipe):
            with temporary_folder() as folder:
                run_setup(recipe.setup, tree, Path(folder, "added"))
                added = without_environments(read_tree(Path(folder, "added")))
        self._check(project := inspect_project(tree, name, recipe, added))
        return Design(project, tree, recipe, self._lock(project, tree))

    def _with_extensions(self, bench: Workbench, design: Design) -> Workbench:
        """Built as a patch's will be. If the usual command fails, the wheel's serve for good."""
        environment, made = bench.environment, design.project.compiled
        if environment.build_command:
            try:
                with Worker(bench, bench.tree) as worker:
                    if not (rebuilt := worker.compile(bench.extensions.build_tree(bench.tree))):
                        raise DoesNotCompile("It leaves no .so file in the tree")
                made = rebuilt
            except DoesNotCompile as error:
                if design.recipe.build_command:
                    self._discard(bench)
                    raise BuildError(f"Its `build_command` fails in the sandbox: {error}") from None
                environment = replace(environment, build_command=None)
        with self._turn(environment):
            if made and not (bench.folder / "compiled").is_dir():
                with publishing(bench.folder / "compiled") as draft:
                    write_tree(made, draft)
        return self.bench(replace(environment, compiled=tuple(sorted(made))))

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
                refuse_copy(vendored_copy(runtime, project.packages, tree))
                return lock
            except BuildError as error:
                errors.append(error)
        raise errors[-1]


def _set_up(project: Project, tree: Tree, folder: Path) -> None:
    """What set-up installs is kept with the tree, since running it again could give other files."""
    if project.setup:
        added = run_setup(project.setup, tree, folder / "installed")
        refuse_copy(installed_copy(files_in(folder / "installed"), project.name, tree))
        (folder / "installed.txt").write_text("".join(f"{path}\n" for path in added))


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)
