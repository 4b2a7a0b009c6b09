"""Turns a source into an environment."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..warehouse.ids import digest
from ..warehouse.layout import Layout, locked, publishing
from ..warehouse.records import Environment
from .baseline import Baseline, measure_baseline
from .installers import BuildError
from .projects import inspect_project
from .runtimes import PYTHON_VERSION, ensure_runtime, lock_requirements
from .sandboxes import Sandbox
from .sources import Source, fetch_source
from .trees import tree_id, write_tree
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
    memory_mb: int,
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
        ensure_runtime(layout.cache, PYTHON_VERSION, lock)
        environment = Environment(
            environment_id=digest(fetched, PYTHON_VERSION, *lock),
            repo_id=project.name,
            version=project.version,
            tree_id=fetched,
            python=PYTHON_VERSION,
            lock=lock,
            packages=project.packages,
        )
        bench = Workbench(environment, layout, sandbox, memory_mb)
        # Two names for the same files may be building at once.
        with locked(layout.cache / "builds" / environment.environment_id, wait=True):
            if not bench.folder.is_dir():
                with publishing(bench.folder) as draft:
                    write_tree({**tree, **project.generated}, draft / "tree")
                    write_tree(project.metadata, draft / "site")
            try:
                baseline, modules = measure_baseline(bench)
            except BuildError:
                shutil.rmtree(bench.folder)
                raise
        return Build(source, replace(environment, warm_modules=modules), baseline)
    except (BuildError, PermissionError) as error:
        return Build(source, failure=str(error).strip())
