"""Task kinds, and the candidates that each proposes for a function."""

import ast
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..warehouse.ids import digest
from ..warehouse.records import Environment, FunctionCoverage
from .functions import Edit, Function, FunctionNode, last_line, syntax
from .mutations import mutations


@dataclass(frozen=True)
class Candidate:
    """An edit that breaks one function. Undoing it is the reference submission."""

    environment: Environment
    kind: str
    operator: str
    function: Function
    coverage: FunctionCoverage
    edit: Edit
    edit_key: str

    @property
    def path(self) -> str:
        return self.function.module.path

    @cached_property
    def files(self) -> dict[str, bytes]:
        return {self.path: self.edit.applied_to(self.function.module.data)}

    def faulty_node(self) -> FunctionNode:
        """The broken function, parsed anew so that the caller may change it."""
        after = syntax(self.function.source_after(self.edit))
        return next(node for node in ast.walk(after) if isinstance(node, FunctionNode))

    @cached_property
    def task_id(self) -> str:
        """The source's tree fixes the reference, and with the broken file the start tree."""
        source = (self.environment.repo_id, self.environment.tree_id)
        return digest(*source, self.kind, self.path, self.files[self.path])


Proposals = Iterator[tuple[str, Edit]]


def _repair(function: Function, coverage: FunctionCoverage) -> Proposals:
    """Mutations on lines that the tests run, taking the operators in turn."""
    by_operator: dict[str, list[Edit]] = {}
    for mutation in mutations(function):
        if mutation.line in coverage.lines:
            by_operator.setdefault(mutation.operator, []).append(mutation.edit)
    seed = f"{function.module.path}:{function.name}"
    queues = [
        [(name, edit) for edit in sorted(edits, key=lambda e: digest(seed, e.start, e.text))]
        for name, edits in sorted(by_operator.items(), key=lambda item: digest(seed, item[0]))
    ]
    yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues)))


def _implement(function: Function, coverage: FunctionCoverage) -> Proposals:
    """The body of a public function whose docstring can serve as the specification."""
    module, node, body = function.module, function.node, function.body
    public = not any(
        part.startswith("_") and not part.endswith(("__", "__.py"))
        for part in (*module.path.split("/"), *function.name.split("."))
    )
    size = sum(isinstance(inner, ast.stmt) for statement in body for inner in ast.walk(statement))
    documented = len((ast.get_docstring(node) or "").split()) >= 6
    if not (public and documented and 2 <= size <= 40 and module.owns_lines(node.body[0])):
        return
    stub = module.indent(node.body[0]) + b"raise NotImplementedError" + module.newline
    first = last_line(node.body[0]) + 1
    yield "remove_body", module.replace_lines(first, function.end_with_comments, stub)


KINDS: dict[str, Callable[[Function, FunctionCoverage], Proposals]] = {
    "implement": _implement,
    "repair": _repair,
}


def candidates(
    environment: Environment, function: Function, coverage: FunctionCoverage, kinds: tuple[str, ...]
) -> Iterator[Candidate]:
    """In an order that depends only on the function."""
    for kind in (kind for kind in KINDS if kind in kinds):
        for operator, edit in KINDS[kind](function, coverage):
            after = function.parse_after(edit)
            if after is not None:
                place = (environment.repo_id, function.module.path, function.name)
                key = digest(*place, ast.dump(after))
                yield Candidate(environment, kind, operator, function, coverage, edit, key)
