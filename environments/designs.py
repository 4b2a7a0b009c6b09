"""An environment that is worked out, and not yet in the workspace."""

from dataclasses import dataclass, field
from typing import Any

from ..warehouse.ids import digest
from ..warehouse.records import Environment
from .projects import Project, dependencies_id
from .recipes import Recipe
from .trees import Tree, tree_id


@dataclass(frozen=True)
class Design:
    project: Project
    tree: Tree  # as fetched
    recipe: Recipe
    lock: tuple[str, ...]
    image: dict[str, Any] = field(default_factory=dict)  # the record's fields, if it has one
    bytecode: Tree = field(default_factory=dict)  # from that image's Python

    @property
    def folders(self) -> dict[str, Tree]:
        project = self.project
        found = {"tree": {**self.tree, **project.generated}, "site": project.metadata}
        return found | ({"bytecode": self.bytecode} if self.image else {})

    def environment(self) -> Environment:
        project, recipe, fetched = self.project, self.recipe, tree_id(self.tree)
        contents = [self.image["image"], *self.image["added"]] if self.image else self.lock
        return Environment(
            environment_id=digest(build_key(fetched, recipe.text), project.python, *contents),
            repo_id=project.name,
            version=project.version,
            tree_id=fetched,
            python=project.python,
            lock=self.lock,
            packages=project.packages,
            licence=project.licence,
            recipe=recipe.text,
            test_options=project.test_options,
            test_command=project.test_command,
            generated=tuple(project.generated),
            compiled=tuple(sorted(project.compiled)),
            build_command=project.build_command,
            start=recipe.start or (),
            variables=recipe.assignments,
            dependencies_id=dependencies_id(self.tree),
            **self.image,
        )


def build_key(fetched: str, recipe: str) -> str:
    return digest(fetched, recipe)
