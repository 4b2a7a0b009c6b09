"""Finds the commits that change both code and tests, and an environment in which each runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ..warehouse.ids import digest
from ..warehouse.records import Environment
from .building import Builder
from .git import make_patch
from .installers import BuildError
from .projects import dependencies_id, packages_at
from .recipes import Recipe
from .repositories import Commit, Repository
from .sources import usable
from .suites import pytest_options
from .trees import Tree, tree_id
from .workbench import Workbench

_COMMITS_READ, _MAX_FILES, _MAX_LINES = 5000, 8, 300
_HOUSEKEEPING = re.compile(
    r"(?i)^\W*(revert|release|bump|prepare|merge|wip|fixup|squash)\b|^v?\d+\.\d"
)


def promising_commits(repository: Repository, head: str, bench: Workbench) -> list[Commit]:
    """The newest first. Only running them shows which make a task."""

    def is_code(path: str) -> bool:
        return any(map(bench.is_library, (path, f"src/{path}", path.removeprefix("src/"))))

    found = []
    for commit in repository.commits(head, _COMMITS_READ):
        code = [lines for path, lines in commit.lines.items() if is_code(path)]
        is_small = 0 < len(code) <= _MAX_FILES and sum(code) <= _MAX_LINES
        if is_small and any(map(bench.is_test, commit.lines)):
            found += [] if _HOUSEKEEPING.search(commit.message) else [commit]
    return found


@dataclass(frozen=True)
class Bases:
    """The builds on which a repository's commits run: one for each set of dependencies."""

    builder: Builder
    repository: Repository
    name: str
    recipe: Recipe
    known: tuple[Environment, ...]  # the first that fits is taken
    commits: tuple[str, ...]  # otherwise the first of these that fits is built
    _made: dict[str, Workbench | BuildError] = field(default_factory=dict)

    def for_tree(self, tree: Tree, commit: str) -> Workbench:
        """Raises BuildError."""
        wanted = dependencies_id(tree)
        if wanted not in self._made:
            try:
                self._made[wanted] = self._find(wanted, commit)
            except BuildError as error:
                self._made[wanted] = error
        if isinstance(found := self._made[wanted], BuildError):
            raise type(found)(*found.args)
        return found

    def _find(self, wanted: str, commit: str) -> Workbench:
        if known := next((e for e in self.known if e.dependencies_id == wanted), None):
            return self.builder.bench(known)
        fitting = (c for c in self.commits if _dependencies_at(self.repository, c) == wanted)
        first = next(fitting, commit)
        bench = self.builder.prepare(usable(self.repository.tree(first)), self.name, self.recipe)
        # A project may have been renamed since.
        name = self.known[0].repo_id if self.known else bench.environment.repo_id
        return self.builder.bench(replace(bench.environment, commit=first, repo_id=name))


@lru_cache(maxsize=_COMMITS_READ)
def _dependencies_at(repository: Repository, commit: str) -> str:
    return dependencies_id(repository.tree(commit))


def with_generated(tree: Tree, base: Workbench) -> Tree:
    """With the files that only a build makes, such as a version module."""
    return {**{path: base.tree[path] for path in base.environment.generated}, **tree}


def revision_of(
    base: Workbench, tree: Tree, test_files: Sequence[str] = (), **changes: str | None
) -> Workbench:
    """Other files on the same build. Its baseline is still to be measured.

    With `test_files`, only those are its tests.
    """
    environment, recipe = base.environment, Recipe.parse(base.environment.recipe)
    packages = packages_at(tree, environment.packages)
    if environment.packages and not packages:
        raise BuildError(f"It has none of {', '.join(environment.packages)}")
    found = () if environment.test_command else pytest_options(tree, packages, recipe.doctests)
    if test_files:
        found = [option for option in found if not option.startswith("--taskmill-doctests")]
        found += [f"--taskmill-file={path}" for path in test_files]
        found += [f"--taskmill-doctests={path}" for path in test_files if base.is_library(path)]
    revision = replace(
        environment,
        environment_id=digest(environment.environment_id, tree_id(tree), *test_files),
        tree_id=tree_id(tree),
        packages=packages,
        test_files=(),
        test_options=(*found, *(recipe.test_options or ())),
        base_id=environment.environment_id,
        base_patch=make_patch(base.tree, tree),
        **changes,
    )
    return replace(base, environment=revision)
