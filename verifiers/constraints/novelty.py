"""Tells the code that a rollout wrote from the code that was there, so that only it is judged."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...environments.functions import Function, Module
from ..changes import FileChange

Finder = Callable[[Any], object]


@dataclass(frozen=True)
class Found:
    module: Module
    node: Any
    function: str  # empty outside all

    @property
    def text(self) -> str:
        return self.module.text(self.node)

    @property
    def place(self) -> str:
        return f"Line {self.node.lineno} of {self.module.path}"


def new_nodes(files: Iterable[FileChange], wanted: Finder, *, edited: bool = False) -> list[Found]:
    """Without those that were only moved. One that was edited in place counts with `edited`."""
    found = []
    for file in files:
        old, new = ([f for f in _nodes(m) if wanted(f.node)] for m in (file.old, file.new))
        # Of two that read alike, the one on an added line is the new one.
        added = set(file.added)
        new.sort(key=lambda each: each.node.lineno in added)
        keys: list[Callable[[Found], object]] = [
            lambda each: (each.function, "".join(each.text.split())),
            lambda each: "".join(each.text.split()),
        ]
        for key in keys if edited else [*keys, lambda each: each.function]:
            old, new = _unmatched(old, new, key), _unmatched(new, old, key)
        found += new
    return found


def _unmatched(
    some: list[Found], others: list[Found], key: Callable[[Found], object]
) -> list[Found]:
    left = Counter(map(key, others))
    rest = []
    for each in some:
        left[key(each)] -= 1
        rest += [each] * (left[key(each)] < 0)
    return rest


@lru_cache(maxsize=64)
def _nodes(module: Module) -> list[Found]:
    """Without the literal parts of f-strings, to which Python 3.11 gives no true positions."""
    names = {function.node: function.name for function in module.functions}
    pending: list[tuple[ast.AST, str]] = [(module.node, "")]
    for node, name in pending:
        children = () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node)
        pending += [(child, names.get(child, name)) for child in children]  # pyright: ignore[reportCallIssue, reportArgumentType]
        if isinstance(node, ast.JoinedStr):
            fields = (part.value for part in node.values if isinstance(part, ast.FormattedValue))
            pending += [(field, name) for field in fields]
    return [Found(module, node, name) for node, name in pending if hasattr(node, "lineno")]


def grown_beyond(
    files: Iterable[FileChange], measure: Callable[[Function], int], limit: int
) -> Iterator[tuple[Function, int]]:
    """A function that was over the limit already may stay so, if it does not grow."""
    for file in files:
        for function in file.changed_functions:
            before = (measure(f) for f in file.old.functions if f.name == function.name)
            if (size := measure(function)) > max([limit, *before]):
                yield function, size


def new_functions(files: Iterable[FileChange]) -> list[Function]:
    return [
        function
        for file in files
        for function in file.changed_functions
        if all(old.name != function.name for old in file.old.functions)
    ]


def dotted(node: ast.AST) -> str:
    """`a.b.c` as text. Empty for what is no name."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST) -> str:
    """The last part of the name that a call calls."""
    return dotted(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def where(function: Function) -> str:
    return f"{function.name} in {function.module.path}"
