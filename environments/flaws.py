"""Flaws: edits that each break one function. Tasks are made from one or several."""

import ast
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..warehouse.ids import digest
from ..warehouse.records import FunctionCoverage, Site
from .functions import Edit, Function, FunctionNode, Module, last_line, outline, syntax
from .mutations import mutations

REMOVE_BODY, REMOVE_FUNCTION = "remove_body", "remove_function"


@dataclass(frozen=True)
class Flaw:
    operator: str
    function: Function
    coverage: FunctionCoverage = field(compare=False)
    edit: Edit

    @property
    def path(self) -> str:
        return self.function.module.path

    @property
    def site(self) -> Site:
        return Site(self.path, self.function.name)

    @cached_property
    def files(self) -> "Edited":
        return Edited([(self.function.module, self.edit)])

    @cached_property
    def is_valid(self) -> bool:
        return self.function.parse_after(self.edit) is not None

    def faulty_node(self) -> FunctionNode:
        """The broken function, parsed anew so that the caller may change it."""
        after = syntax(self.function.source_after(self.edit))
        return next(node for node in ast.walk(after) if isinstance(node, FunctionNode))

    @cached_property
    def key(self) -> str:
        """Equal for the same change to the same code, in any repository and under any names."""
        is_removal = self.operator in (REMOVE_BODY, REMOVE_FUNCTION)
        return digest(self.function.outline, None if is_removal else outline(self.faulty_node()))


class Edited(dict[str, bytes]):
    """The new contents of files, from edits that do not overlap."""

    def __init__(self, edits: Iterable[tuple[Module, Edit]] = ()) -> None:
        self._edits = sorted(edits, key=lambda pair: (pair[0].path, -pair[1].start))
        for module, edit in self._edits:
            self[module.path] = edit.applied_to(self.get(module.path, module.data))

    @cached_property
    def functions(self) -> list[dict[str, Any]] | None:
        """The edited functions, for a loaded worker. None if more than their bodies has changed."""
        edits: dict[Function, list[Edit]] = {}
        for module, edit in self._edits:
            function = next((f for f in module.functions if f.holds(edit)), None)
            if function is None or len(function.classes) > 1:
                return None
            edits.setdefault(function, []).append(edit)
        found = []
        for function, some in edits.items():
            source, path = function.source_after(*some), function.module.path
            if not function.has_same_head(source):
                return None
            above = function.line - 1 - bool(function.module.indent(function.node))
            found.append({"path": path, "line": function.line, "source": "\n" * above + source})
        return found


def slips(
    function: Function,
    coverage: FunctionCoverage,
    favoured: Mapping[str, float] | None = None,
    inputs: int = 0,
) -> Iterator[Flaw]:
    """Mutations on lines that the tests run, taking the operators in turn. Not all are valid.

    `favoured` puts operators with a weight above 1 first, and those below it last. Lines that the
    cases reach with fewer sets of `inputs` are left alone.
    """
    counts = {} if coverage.shared else dict(zip(coverage.lines, coverage.inputs, strict=False))
    lines = {line for line in coverage.lines if counts.get(line, inputs) >= inputs}
    by_operator: dict[str, list[Edit]] = {}
    for mutation in mutations(function) if lines else ():
        if mutation.line in lines:
            by_operator.setdefault(mutation.operator, []).append(mutation.edit)
    seed, weights = f"{function.module.path}:{function.name}", favoured or {}
    names = sorted(by_operator, key=lambda name: (-weights.get(name, 1), digest(seed, name)))
    queues = [
        [(name, e) for e in sorted(by_operator[name], key=lambda e: digest(seed, e.start, e.text))]
        for name in names
    ]
    for name, edit in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues))):
        yield Flaw(name, function, coverage, edit)


def without_body(function: Function, coverage: FunctionCoverage) -> Flaw | None:
    """For a function whose docstring can serve as the specification."""
    module, node = function.module, function.node
    documented = len((ast.get_docstring(node) or "").split()) >= 4
    if not (documented and 1 <= function.size <= 40 and module.owns_lines(node.body[0])):
        return None
    stub = module.indent(node.body[0]) + b"raise NotImplementedError" + module.newline
    edit = module.replace_lines(last_line(node.body[0]) + 1, function.end_with_comments, stub)
    return Flaw(REMOVE_BODY, function, coverage, edit)


def without_function(function: Function, coverage: FunctionCoverage) -> Flaw:
    """With the comments and blank lines that lead up to it."""
    module, first = function.module, function.line
    while first > 1 and module.lines[first - 2].lstrip()[:1] in (b"#", b""):
        first -= 1
    edit = module.replace_lines(first, function.end_with_comments)
    return Flaw(REMOVE_FUNCTION, function, coverage, edit)
