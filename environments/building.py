"""Turns a source into an environment."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..warehouse.ids import digest
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .baseline import Baseline, measure_baseline
from .guest.installed import installed_packages
from .installers import BuildError
from .projects import inspect_project, is_test_path
from .runtimes import PYTHON_VERSION, ensure_runtime, lock_requirements
from .sandboxes import Limits, Sandbox
from .sources import Source, fetch_source
from .trees import Tree, is_within, tree_id, write_tree
from .workbench import Workbench


@dataclass(frozen=True)
class Build:
    """One of three: a new environment with its baseline, a known environment, or a failure."""

    source: Source
    environment: Environment | None = None
    baseline: Baseline | None = None
    failure: str | None = None


def build_environment(
    source: Source,
    layout: Layout,
    sandbox: Sandbox,
    limits: Limits,
    known: Mapping[str, Environment],
) -> Build:
    """`known` gives the workspace's environments by tree id."""
    try:
        tree = fetch_source(source, layout.cache)
        fetched = tree_id(tree)
        if fetched in known:
            return Build(source, known[fetched])
        project = inspect_project(tree)
        lock = lock_requirements(project.requirements)
        if project.name in {canonicalize_name(Requirement(line).name) for line in lock}:
            raise BuildError(
                f"Its test dependencies, pytest included, need {project.name} itself. "
                "That installed copy would hold the answer to every task"
            )
        runtime = ensure_runtime(layout.cache, PYTHON_VERSION, lock)
        if copy := _vendored_copy(runtime, project.packages, tree):
            raise BuildError(
                f"Its test dependencies carry a copy of it in {copy}, which would hold the answer "
                "to every task"
            )
        environment = Environment(
            environment_id=digest(fetched, PYTHON_VERSION, *lock),
            repo_id=project.name,
            version=project.version,
            tree_id=fetched,
            python=PYTHON_VERSION,
            lock=lock,
            packages=project.packages,
        )
        bench = Workbench(environment, layout, sandbox, limits)
        # Two names for the same files may be building at once.
        with locked(layout.cache / "builds" / environment.environment_id, wait=True):
            if not bench.folder.is_dir():
                with publishing(bench.folder) as draft:
                    write_tree({**tree, **project.generated}, draft / "tree")
                    write_tree(project.metadata, draft / "site")
            try:
                baseline, environment = measure_baseline(bench)
            except BuildError:
                shutil.rmtree(bench.folder)
                raise
        return Build(source, environment, baseline)
    except (BuildError, PermissionError) as error:
        return Build(source, failure=str(error).strip())


def _vendored_copy(runtime: Path, packages: tuple[str, ...], tree: Tree) -> str | None:
    """Something of the library's name that also has over half of its longer lines."""
    (site,) = runtime.glob("lib/*/site-packages")
    for package in packages:
        for found in map(Path, installed_packages([str(site)], [Path(package).name])):
            ours = _long_lines(f.data for p, f in tree.items() if _is_module_of(package, p))
            files = [found] if found.is_file() else found.rglob("*.py")
            if len(ours & _long_lines(file.read_bytes() for file in files)) > len(ours) / 2:
                return str(found.relative_to(site))
    return None


def _is_module_of(package: str, path: str) -> bool:
    return is_within(path, package) and path.endswith(".py") and not is_test_path(path)


def _long_lines(files: Iterable[bytes]) -> set[bytes]:
    return {
        line for data in files for line in map(bytes.strip, data.splitlines()) if len(line) > 20
    }
