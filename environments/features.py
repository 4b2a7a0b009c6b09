"""Finds a feature along the call graph: a public function, its helpers and what builds on it."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

from ..warehouse.records import FunctionCoverage
from .flaws import Flaw, without_body, without_function
from .functions import Function
from .guest.naming import is_private
from .trees import Tree

_MAX_FUNCTIONS, _MAX_STATEMENTS = 5, 70


class CallGraph:
    """One function is taken to call another if it names it and a recorded case runs them both."""

    def __init__(self, tree: Tree, functions: Mapping[Function, FunctionCoverage]) -> None:
        self._tree, self._functions = tree, functions
        self._named = {function: _names_in(function) for function in functions}
        self._cases = {function: set(found.case_ids) for function, found in functions.items()}

    def feature(self, root: Function, is_free: Callable[[Flaw], bool]) -> tuple[Flaw, ...]:
        """The root's flaw first. Empty unless the root and at least one more can be removed.

        A documented function keeps its signature and docstring. A private one that nothing else
        mentions goes altogether, so the design is the solver's.
        """
        first = without_body(root, self._functions[root])
        if first is None or not root.is_public or not is_free(first):
            return ()
        members, pending = {root: first}, [root]
        for function in pending:
            for other in self._functions:
                is_linked = self._calls(function, other) or (
                    other.is_public and self._calls(other, function)
                )
                fits = other.size + sum(member.size for member in members) <= _MAX_STATEMENTS
                if other in members or not is_linked or not fits or len(members) == _MAX_FUNCTIONS:
                    continue
                flaw = self._removal(other, list(members))
                keys = {member.key for member in members.values()}
                if flaw and is_free(flaw) and flaw.key not in keys:
                    members[other] = flaw
                    pending.append(other)
        return tuple(members.values()) if len(members) > 1 else ()

    def _calls(self, caller: Function, callee: Function) -> bool:
        is_named = callee.node.name in self._named[caller]
        return is_named and not self._cases[caller].isdisjoint(self._cases[callee])

    def _removal(self, function: Function, members: list[Function]) -> Flaw | None:
        name, coverage = function.node.name, self._functions[function]
        uses = sum(self._named[member][name] for member in (*members, function))
        if is_private(name) and not function.node.decorator_list and self._words[name] == uses + 1:
            return without_function(function, coverage)
        # What most of the library leans on is no part of one feature.
        callers = sum(self._calls(other, function) for other in self._functions)
        return without_body(function, coverage) if callers <= _MAX_FUNCTIONS else None

    @cached_property
    def _words(self) -> Counter[str]:
        """Private names, wherever they stand: in code, tests or docs."""
        found = (re.findall(rb"\b_\w+", file.data) for file in self._tree.values())
        return Counter(word.decode() for words in found for word in words)


def _names_in(function: Function) -> Counter[str]:
    nodes = (node for statement in function.body for node in ast.walk(statement))
    return Counter(getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes)
