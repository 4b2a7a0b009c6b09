"""A case's code as a template and the literals that fill it, so that inputs can be varied."""

import ast
import builtins
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from ...environments.functions import FunctionNode, syntax
from ...environments.guest.literals import LiteralWriter
from ...environments.likeness import TOLERANCE

Slot = tuple[str, str]  # a callable, and a position or keyword of its arguments

_HOLE = "\0"
# Their arguments say how a result is looked at, and are no input to the library.
_LOOKING = frozenset(("getattr", "hasattr", "isinstance", "issubclass", "round", "isclose"))
_WRITER = LiteralWriter(max_items=2000)


@dataclass(frozen=True)
class Template:
    pieces: tuple[str, ...]  # the text around the literals
    slots: tuple[Slot, ...]
    calls: tuple[tuple[int, ...], ...]  # the literals that are arguments of one call, by index
    subject: str  # what its last statement calls or reads
    keywords: frozenset[Slot]  # every argument that is passed by name, literal or not


@dataclass(frozen=True, eq=False)
class Program:
    template: Template
    values: tuple[Any, ...]
    test_id: str  # of the case that it descends from
    tolerance: float = TOLERANCE

    @cached_property
    def code(self) -> str:
        texts = [*map(_WRITER.write, self.values), ""]
        return "".join(a + b for a, b in zip(self.template.pieces, texts, strict=True))

    def with_values(self, values: Sequence[Any]) -> "Program":
        return replace(self, values=tuple(values))

    def with_value(self, index: int, value: Any) -> "Program":
        return self.with_values((*self.values[:index], value, *self.values[index + 1 :]))

    def wrapped(self, index: int, before: str, after: str, last: str = "") -> "Program":
        """With this text around a literal, and perhaps one more statement."""
        pieces = list(self.template.pieces)
        pieces[index], pieces[index + 1] = pieces[index] + before, after + pieces[index + 1]
        pieces[-1] += f"\n{last}" * bool(last)
        subject = last or self.template.subject
        return replace(self, template=replace(self.template, pieces=tuple(pieces), subject=subject))

    def with_code(self, code: str) -> "Program":
        template, values = _read(code)
        return replace(self, template=template, values=values)


def program_of(code: str, test_id: str) -> Program:
    return Program(*_read(code), test_id)


def split(code: str) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Its imports, and its other statements, parsed anew."""
    body = syntax(code).body
    imports: list[ast.stmt] = [n for n in body if isinstance(n, ast.Import | ast.ImportFrom)]
    return imports, [node for node in body if node not in imports]


def join(imports: Sequence[ast.stmt], statements: Sequence[ast.stmt]) -> str:
    head = "\n".join(dict.fromkeys(map(ast.unparse, imports)))
    body = "\n".join(map(ast.unparse, statements))
    return f"{head}\n\n{body}" if head else body


def callee_of(call: ast.Call) -> str:
    function = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    return getattr(function, "attr", None) or getattr(function, "id", "")


def literal(node: ast.expr) -> Any:
    """Raises ValueError for anything else. A short `range` counts as the list of its numbers."""
    try:
        if isinstance(node, ast.Call) and callee_of(node) == "range":
            numbers = range(*map(ast.literal_eval, node.args))
            value = list(numbers) if len(numbers) <= 30 else ast.literal_eval(node)
        else:
            value = ast.literal_eval(node)
        _WRITER.write(value)
    except Exception:
        raise ValueError from None
    return value


@lru_cache(maxsize=8192)
def _read(code: str) -> tuple[Template, tuple[Any, ...]]:
    imports, statements = split(code)
    reader = _Reader(imports, statements)
    subject = reader.subject(statements[-1])
    text = join(imports, [reader.visit(node) for node in statements])
    # Between each two marks stands a literal's number, since the text's order is not the tree's.
    parts = text.split(_HOLE)
    found = [reader.found[int(number)] for number in parts[1::2]]
    calls: dict[ast.AST, list[int]] = {}
    for index, (_, _, call) in enumerate(found):
        calls.setdefault(call, []).append(index)
    together = tuple(tuple(indexes) for indexes in calls.values() if len(indexes) > 1)
    slots = tuple(slot for slot, _, _ in found)
    template = Template(tuple(parts[::2]), slots, together, subject, frozenset(reader.keywords))
    return template, tuple(value for _, value, _ in found)


class _Reader(ast.NodeTransformer):
    def __init__(self, imports: list[ast.stmt], statements: list[ast.stmt]) -> None:
        self.found: list[tuple[Slot, Any, ast.AST]] = []
        self.keywords: set[Slot] = set()
        self._within = ""
        self._foreign = set(vars(builtins))
        for node in imports:
            for alias in getattr(node, "names", ()):
                home = (getattr(node, "module", None) or alias.name).partition(".")[0]
                is_foreign = home in sys.stdlib_module_names
                (self._foreign.add if is_foreign else self._foreign.discard)(alias.name)
        # A literal that is given a name belongs to the call that the name is first passed to.
        self._uses: dict[str, tuple[Slot, ast.AST]] = {}
        for call in (n for s in statements for n in ast.walk(s) if isinstance(n, ast.Call)):
            for place, node in _arguments(call) if not self._is_foreign(call) else ():
                if isinstance(node, ast.Name):
                    self._uses.setdefault(node.id, ((callee_of(call), place), call))

    def subject(self, last: ast.stmt) -> str:
        parts = (n for n in ast.walk(last) if isinstance(n, ast.Call | ast.Attribute | ast.Compare))
        names = []
        for node in parts:
            if isinstance(node, ast.Compare):
                return "a comparison"
            names.append(callee_of(node) if isinstance(node, ast.Call) else node.attr)
            if not (isinstance(node, ast.Call) and self._is_foreign(node)):
                break
        return " ".join(names)

    def _is_foreign(self, call: ast.Call) -> bool:
        owner = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        return getattr(owner, "id", None) in self._foreign

    def _hole(self, node: ast.expr, slot: Slot, call: ast.AST) -> ast.expr:
        try:
            self.found.append((slot, literal(node), call))
            return ast.Name(f"{_HOLE}{len(self.found) - 1}{_HOLE}")
        except ValueError:
            outer, self._within = self._within, f"{slot[0]}:{slot[1]}>"
        if isinstance(node, ast.List | ast.Tuple):
            node.elts = [self._hole(item, (slot[0], f"{slot[1]}[]"), item) for item in node.elts]
        else:
            node = self.visit(node)
        self._within = outer
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        is_helper = isinstance(node, FunctionNode | ast.ClassDef | ast.Lambda | ast.JoinedStr)
        return node if is_helper else super().generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (name := callee_of(node)) in _LOOKING:
            node.args[:1] = map(self.visit, node.args[:1])
            return node
        name = self._within + name if self._is_foreign(node) else name
        node.func = self.visit(node.func)
        node.args = [self._hole(a, (name, str(at)), node) for at, a in enumerate(node.args)]
        for keyword in (keyword for keyword in node.keywords if keyword.arg):
            self.keywords.add((name, str(keyword.arg)))
            keyword.value = self._hole(keyword.value, (name, str(keyword.arg)), node)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        target = node.targets[0]
        if isinstance(target, ast.Name):
            slot, call = self._uses.get(target.id, (("=", target.id), node))
        else:
            slot, call = ("=", getattr(target, "attr", "[]")), node
        node.targets = list(map(self.visit, node.targets))
        node.value = self._hole(node.value, slot, call)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """An index into a call's result picks the part that the test pins, and is left alone."""
        if isinstance(node.value, ast.Name) and not isinstance(node.slice, ast.Slice):
            node.slice = self._hole(node.slice, ("[]", "key"), node)
        node.value = self.visit(node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sign = type(node.ops[0]).__name__
        if sign in ("Is", "IsNot"):
            return self.generic_visit(node)
        node.left = self._hole(node.left, (sign, "left"), node.left)
        node.comparators = [self._hole(side, (sign, "right"), side) for side in node.comparators]
        return node


def _arguments(call: ast.Call) -> list[tuple[str, ast.expr]]:
    named = [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
    return [*((str(at), node) for at, node in enumerate(call.args)), *named]
