"""Turns the statements that a test ran into short programs that stand alone."""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import re
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import FunctionType
from typing import Any

from .literals import Unwritable, import_block
from .naming import SCALARS, NameWriter, PublicNames, is_private

_SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_MAX_STATEMENTS = 14
_MISSING = object()


@dataclass
class Statement:
    node: ast.stmt
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    touches: set[str] = field(default_factory=set)  # the reads that it may have changed in place
    imports: set[str] = field(default_factory=set)
    uses_library: bool = False
    incidental: bool = False  # usually leaves what it touches as it was
    literal: bool = False  # binds a name to data that came from outside the test's body

    @cached_property
    def text(self) -> str:
        return ast.unparse(ast.fix_missing_locations(self.node))

    @cached_property
    def names(self) -> list[ast.Name]:
        return [node for node in ast.walk(self.node) if isinstance(node, ast.Name)]


class History:
    """What one test has done so far, in terms that need nothing from the test's module."""

    def __init__(self, public: PublicNames) -> None:
        self.public = public
        self.statements: list[Statement] = []
        self._values: dict[str, object] = {}
        self._from_library: set[str] = set()
        self._unsettled: set[str] = set()

    def settle(self, scope: dict[str, Any]) -> None:
        """Note which objects the last statement bound, to tell later if a name was rebound."""
        self._values.update({name: scope.get(name, _MISSING) for name in self._unsettled})
        self._unsettled = set()

    def translate(self, node: ast.stmt, scope: dict[str, Any]) -> Statement:
        """Raises Unwritable if the statement needs something private or impossible to rebuild."""
        return _Translator(self, node, scope).statement

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)
        self._unsettled |= statement.writes
        if statement.uses_library:
            self._from_library |= statement.writes | statement.touches
        else:
            self._from_library -= statement.writes

    def bind(self, name: str, value: object, statement: Statement) -> None:
        self.add(statement)
        self._unsettled.discard(name)
        self._values[name] = value

    def knows(self, name: str, value: object) -> bool:
        return self._values.get(name, _MISSING) is value

    def from_library(self, name: str) -> bool:
        return name in self._from_library

    def programs(self, last: Statement) -> list[str]:
        """Programs that end in `last`: the shortest first, then one with all that may matter."""
        slices = (self._slice(last, cautious) for cautious in (False, True))
        return list(dict.fromkeys(_source(s) for s in slices if len(s) <= _MAX_STATEMENTS))

    def _slice(self, last: Statement, cautious: bool) -> list[Statement]:
        kept, needed = [last], set(last.reads)
        for statement in reversed(self.statements):
            changes = statement.touches & needed and (cautious or not statement.incidental)
            if statement.writes & needed or changes:
                kept.append(statement)
                needed = (needed - statement.writes) | statement.reads
        return kept[::-1]


class _Translator(ast.NodeTransformer):
    """Replaces each outside name with its value, an import or an earlier statement."""

    def __init__(self, history: History, node: ast.stmt, scope: dict[str, Any]) -> None:
        self._history, self._scope = history, scope
        self._writer = NameWriter(history.public)
        self._inner = _inner_names(node)
        self.statement = statement = Statement(node, writes=_written_names(node))
        statement.node = self.visit(_copy(node))
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self._bind(node.target.id, scope[node.target.id])
        statement.imports = self._writer.imports
        statement.uses_library |= self._writer.uses_library
        statement.incidental = bool(statement.writes)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = node.value
        if isinstance(owner, ast.Name) and owner.id == "self" and "self" not in self._inner:
            if not isinstance(node.ctx, ast.Load):
                raise Unwritable
            return self._outside(node.attr, getattr(self._scope["self"], node.attr))
        if is_private(node.attr):
            raise Unwritable
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or node.id in self._inner:
            return node
        value = self._scope.get(node.id, getattr(builtins, node.id, _MISSING))
        if value is _MISSING:
            raise Unwritable
        return self._outside(node.id, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            raise Unwritable
        return self.generic_visit(ast.Assign([node.target], node.value))

    def _outside(self, name: str, value: Any) -> ast.expr:
        if not self._history.knows(name, value) and not _is_helper(value, self._history.public):
            source = NameWriter(self._history.public).write(value)
            if isinstance(value, SCALARS) or source.replace(".", "_").isidentifier():
                return ast.parse(self._writer.write(value), mode="eval").body
        self._bind(name, value)
        return ast.Name(name, ast.Load())

    def _bind(self, name: str, value: Any) -> None:
        history = self._history
        if not history.knows(name, value):
            history.bind(name, value, self._definition(name, value))
        self.statement.reads.add(name)
        self.statement.uses_library |= history.from_library(name)
        if not isinstance(value, (*SCALARS, type, FunctionType)):
            self.statement.touches.add(name)

    def _definition(self, name: str, value: Any) -> Statement:
        if _is_helper(value, self._history.public):
            node = _definitions(inspect.getfile(value)).get(name)
            if node is None or value.__qualname__ != name:
                raise Unwritable
            return self._history.translate(node, vars(inspect.getmodule(value)))
        writer = NameWriter(self._history.public)
        node = ast.parse(f"{name} = {writer.write(value)}").body[0]
        return Statement(
            node,
            writes={name},
            imports=writer.imports,
            uses_library=writer.uses_library,
            literal=True,
        )


def _is_helper(value: object, public: PublicNames) -> bool:
    """Whether this is a function or class that the tests define."""
    if not isinstance(value, (type, FunctionType)):
        return False
    file = getattr(inspect.getmodule(value), "__file__", None) or ""
    return file.startswith(os.getcwd() + os.sep) and file not in public.files


@cache
def parse_file(filename: str) -> ast.Module:
    try:
        with open(filename, "rb") as file:
            return ast.parse(file.read())
    except (OSError, SyntaxError):
        return ast.Module([], [])


def _definitions(filename: str) -> dict[str, ast.stmt]:
    body = parse_file(filename).body
    return {node.name: node for node in body if isinstance(node, (ast.FunctionDef, ast.ClassDef))}


def _written_names(node: ast.AST) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        return {node.id}
    if isinstance(node, _SCOPES):
        return set()
    return set().union(*map(_written_names, ast.iter_child_nodes(node)))


def _inner_names(statement: ast.stmt) -> set[str]:
    names = set()
    for scope in (node for node in ast.walk(statement) if isinstance(node, _SCOPES)):
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            elif isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler)):
                names.add(node.name)
    return names


def _source(statements: list[Statement]) -> str:
    """The program's text, with given data and the result written in place if used once."""
    imports = import_block(set().union(*(statement.imports for statement in statements)))
    kept = [statements[-1]]
    for statement in reversed(statements[:-1]):
        node, last = statement.node, kept[-1]
        if isinstance(node, ast.Assign) and len(statement.writes) == len(node.targets) == 1:
            name = getattr(node.targets[0], "id", None)
            uses = [(i, n) for i, later in enumerate(kept) for n in later.names if n.id == name]
            is_result = len(kept) == 1 and last.text == name
            if len(uses) == 1 and (statement.literal or is_result):
                index, use = uses[0]
                kept[index] = replace(kept[index], node=_copy(kept[index].node, use, node.value))
                continue
        kept.insert(0, statement)
    texts = (f"\n{s.text}\n" if isinstance(s.node, _SCOPES) else s.text for s in kept)
    return f"{imports}\n\n" + re.sub(r"\n{3,}", "\n\n", "\n".join(texts)).strip()


def _copy(node: Any, old: ast.AST | None = None, new: ast.AST | None = None) -> Any:
    """A deep copy with one node replaced. Several times quicker than `copy.deepcopy`."""
    if isinstance(node, list):
        copies = []
        for item in node:
            # `f(*case)` becomes `f(1, 2)`, and not `f(*(1, 2))`.
            if isinstance(item, ast.Starred) and item.value is old and isinstance(new, ast.Tuple):
                copies += _copy(new.elts)
            else:
                copies.append(_copy(item, old, new))
        return copies
    if not isinstance(node, ast.AST):
        return node
    if node is old:
        return _copy(new)
    return type(node)(**{name: _copy(value, old, new) for name, value in ast.iter_fields(node)})
