"""Mutation operators: small edits that look like a programmer's slips.

An operator is a generator that takes a function and one node of it, and yields edits. Its name is
stored with the tasks that it makes.
"""

import ast
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .functions import Edit, Function, last_line

Edits = Iterator[Edit]
Operator = Callable[[Function, Any], Edits]

OPERATORS: dict[str, tuple[tuple[type[ast.AST], ...], Operator]] = {}

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.And: "and",
    ast.Or: "or",
}


def _both_ways(pairs: str) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for pair in pairs.split(","):
        for one, other in itertools.permutations(word.strip() for word in pair.split("~")):
            table.setdefault(one, []).append(other)
    return table


_ARITHMETIC = _both_ways("+ ~ -, * ~ //, / ~ //, % ~ //, & ~ |, << ~ >>")
_SIBLINGS = _both_ways(
    "min~max, any~all, int~float, int~round, str~repr, floor~ceil, startswith~endswith,"
    "lstrip~rstrip, strip~lstrip, strip~rstrip, upper~lower, append~extend, keys~values,"
    "find~rfind, split~rsplit, partition~rpartition, ljust~rjust, match~search, match~fullmatch,"
    "append~appendleft, pop~popleft, get~pop, isdigit~isalnum, filter~filterfalse"
)
_ERRORS = _both_ways("ValueError~TypeError, KeyError~IndexError, AttributeError~TypeError")


@dataclass(frozen=True)
class Mutation:
    operator: str
    line: int
    edit: Edit


def mutations(function: Function) -> list[Mutation]:
    """Every distinct edit that the operators can make. A few may not be valid Python."""
    found: dict[Edit, Mutation] = {}
    data = function.module.data
    for node in itertools.chain.from_iterable(map(_behaviour, function.body)):
        for name, (kinds, generate) in OPERATORS.items():
            for edit in generate(function, node) if isinstance(node, kinds) else ():
                if edit.text != data[edit.start : edit.end]:
                    found.setdefault(edit, Mutation(name, getattr(node, "lineno", 0), edit))
    return list(found.values())


def _behaviour(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below, less messages, annotations and f-strings."""
    yield node
    if isinstance(node, ast.Raise | ast.Assert | ast.JoinedStr | ast.arguments | ast.pattern):
        return
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in ("annotation", "returns"):
                yield from _behaviour(child)


def _operator(*kinds: type[ast.AST]) -> Callable[[Operator], Operator]:
    def register(generate: Operator) -> Operator:
        OPERATORS[generate.__name__] = (kinds, generate)
        return generate

    return register


def _resymbol(f: Function, left: ast.expr, right: ast.expr, old: str, new: list[str]) -> Edits:
    """Replace the operator that stands between two operands."""
    start = f.module.end(left)
    gap = f.module.data[start : f.module.start(right)]
    if b"#" not in gap and old.encode() in gap:
        at = start + gap.index(old.encode())
        yield from (Edit(at, at + len(old), symbol.encode()) for symbol in new)


def _recompare(f: Function, node: ast.Compare, table: dict[str, list[str]]) -> Edits:
    sides = itertools.pairwise([node.left, *node.comparators])
    for op, (left, right) in zip(node.ops, sides, strict=True):
        symbol = _SYMBOLS[type(op)]
        yield from _resymbol(f, left, right, symbol, table.get(symbol, []))


def _exchange(f: Function, one: ast.expr | ast.stmt, other: ast.expr | ast.stmt) -> Edit:
    m = f.module
    gap = m.data[m.end(one) : m.start(other)]
    return Edit(m.start(one), m.end(other), m.text(other).encode() + gap + m.text(one).encode())


def _blocks(f: Function) -> Iterator[list[ast.stmt]]:
    yield f.body
    for node in itertools.chain.from_iterable(map(ast.walk, f.body)):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list):
                yield block


def _drop(f: Function, node: ast.stmt) -> Edits:
    """With the comments above it, which would otherwise describe what is missing."""
    m = f.module
    if m.owns_lines(node) and any(node in block and len(block) > 1 for block in _blocks(f)):
        first, last = node.lineno, last_line(node)
        while m.lines[first - 2].lstrip().startswith(b"#"):
            first -= 1
        if not m.lines[first - 2].strip() and not b"".join(m.lines[last : last + 1]).strip():
            first -= 1
        yield m.replace_lines(first, last)


@_operator(ast.Compare)
def shift_boundary(f: Function, node: ast.Compare) -> Edits:
    return _recompare(f, node, _both_ways("< ~ <=, > ~ >="))


@_operator(ast.Compare)
def reverse_comparison(f: Function, node: ast.Compare) -> Edits:
    return _recompare(f, node, _both_ways("< ~ >, <= ~ >="))


@_operator(ast.Compare)
def negate_comparison(f: Function, node: ast.Compare) -> Edits:
    return _recompare(f, node, _both_ways("== ~ !=, in ~ not in, is ~ is not"))


@_operator(ast.Compare)
def none_as_falsy(f: Function, node: ast.Compare) -> Edits:
    subject = f.module.text(node.left)
    forms = {f"{subject} is None": f"not {subject}", f"{subject} is not None": subject}
    if f.module.text(node) in forms:
        yield f.module.replace(node, forms[f.module.text(node)])


@_operator(ast.BinOp)
def swap_arithmetic(f: Function, node: ast.BinOp) -> Edits:
    symbol = _SYMBOLS.get(type(node.op), "")
    if not any(isinstance(getattr(side, "value", 0), str) for side in (node.left, node.right)):
        yield from _resymbol(f, node.left, node.right, symbol, _ARITHMETIC.get(symbol, []))


@_operator(ast.AugAssign)
def swap_update(f: Function, node: ast.AugAssign) -> Edits:
    symbol = _SYMBOLS.get(type(node.op), "?")
    others = [f"{other}=" for other in (*_ARITHMETIC.get(symbol, []), "")]
    return _resymbol(f, node.target, node.value, f"{symbol}=", others)


@_operator(ast.BinOp)
def swap_operands(f: Function, node: ast.BinOp) -> Edits:
    if not isinstance(node.op, ast.Mult | ast.Mod) and not isinstance(node.left, ast.BinOp):
        yield _exchange(f, node.left, node.right)


@_operator(ast.BinOp)
def drop_term(f: Function, node: ast.BinOp) -> Edits:
    if isinstance(node.op, ast.Add | ast.Sub | ast.Mult):
        yield f.module.replace(node, f.module.text(node.left))


@_operator(ast.BoolOp)
def swap_and_or(f: Function, node: ast.BoolOp) -> Edits:
    symbol = _SYMBOLS[type(node.op)]
    for left, right in itertools.pairwise(node.values):
        yield from _resymbol(f, left, right, symbol, _both_ways("and ~ or")[symbol])


@_operator(ast.BoolOp)
def drop_condition(f: Function, node: ast.BoolOp) -> Edits:
    m = f.module
    for left, right in itertools.pairwise(node.values):
        yield Edit(m.end(left), m.end(right), b"")
    yield Edit(m.start(node.values[0]), m.start(node.values[1]), b"")


@_operator(ast.UnaryOp)
def drop_negation(f: Function, node: ast.UnaryOp) -> Edits:
    if isinstance(node.op, ast.Not | ast.USub):
        yield f.module.replace(node, f.module.text(node).removeprefix("not").lstrip("- "))


@_operator(ast.If, ast.IfExp, ast.While)
def negate_condition(f: Function, node: ast.If) -> Edits:
    if isinstance(node.test, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
        yield f.module.replace(node.test, f"not {f.module.text(node.test)}")


@_operator(ast.Constant)
def off_by_one(f: Function, node: ast.Constant) -> Edits:
    if (text := f.module.text(node)).isdigit():
        yield from (
            f.module.replace(node, str(n)) for n in (int(text) + 1, int(text) - 1) if n >= 0
        )


@_operator(ast.Subscript)
def shift_index(f: Function, node: ast.Subscript) -> Edits:
    is_slice = isinstance(node.slice, ast.Slice)
    for bound in ast.iter_child_nodes(node.slice) if is_slice else ():
        if isinstance(bound, ast.Name | ast.Attribute | ast.Call):
            yield from (f.module.replace(bound, f"{f.module.text(bound)} {s} 1") for s in "+-")


@_operator(ast.Constant)
def flip_boolean(f: Function, node: ast.Constant) -> Edits:
    if isinstance(node.value, bool):
        yield f.module.replace(node, str(not node.value))


@_operator(ast.Call)
def swap_arguments(f: Function, node: ast.Call) -> Edits:
    if getattr(node.func, "id", "") not in ("isinstance", "issubclass", "getattr", "hasattr"):
        for one, other in itertools.pairwise(node.args):
            if not isinstance(one, ast.Starred) and not isinstance(other, ast.Starred):
                yield _exchange(f, one, other)


@_operator(ast.Call)
def drop_argument(f: Function, node: ast.Call) -> Edits:
    given = sorted([*node.args, *node.keywords], key=f.module.start)
    for before, argument in itertools.pairwise(given):
        if isinstance(argument, ast.keyword) or argument is given[-1]:
            yield Edit(f.module.end(before), f.module.end(argument), b"")


@_operator(ast.Call)
def unwrap_call(f: Function, node: ast.Call) -> Edits:
    if isinstance(node.func, ast.Name) and len(node.args) == 1 and not node.keywords:
        yield f.module.replace(node, f.module.text(node.args[0]))
    elif isinstance(node.func, ast.Attribute) and node.func.attr in dir(str):
        yield f.module.replace(node, f.module.text(node.func.value))


@_operator(ast.Call)
def sibling_call(f: Function, node: ast.Call) -> Edits:
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    end = f.module.end(node.func)
    yield from (Edit(end - len(name), end, other.encode()) for other in _SIBLINGS.get(name, []))


@_operator(ast.Name)
def wrong_variable(f: Function, node: ast.Name) -> Edits:
    bound = {name: line for name, line in f.variables.items() if name not in ("self", "cls")}
    if isinstance(node.ctx, ast.Load) and node.id in bound:
        earlier = [name for name, line in bound.items() if line < node.lineno and name != node.id]
        earlier = [name for name in earlier if f.sees(node, name)]
        earlier.sort(key=lambda name: abs(bound[name] - bound[node.id]))
        yield from (f.module.replace(node, name) for name in earlier[:3])


@_operator(ast.Attribute)
def wrong_attribute(f: Function, node: ast.Attribute) -> Edits:
    if isinstance(node.value, ast.Name) and node.attr in (used := f.fields.get(node.value.id, [])):
        at, end = used.index(node.attr), f.module.end(node)
        for other in used[max(0, at - 1) : at + 2]:
            yield Edit(end - len(node.attr.encode()), end, other.encode())


@_operator(ast.IfExp)
def swap_branches(f: Function, node: ast.IfExp) -> Edits:
    yield _exchange(f, node.body, node.orelse)


@_operator(ast.Break, ast.Continue)
def swap_break_continue(f: Function, node: ast.stmt) -> Edits:
    yield f.module.replace(node, "continue" if isinstance(node, ast.Break) else "break")


@_operator(ast.Expr, ast.AugAssign, ast.Delete, ast.Assign)
def drop_statement(f: Function, node: ast.stmt) -> Edits:
    targets = getattr(node, "targets", []) if isinstance(node, ast.Assign) else []
    names = [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
    # Dropping a variable's first assignment gives a NameError that points straight at the gap.
    if all(f.variables.get(name, 0) < node.lineno for name in names):
        yield from _drop(f, node)


@_operator(ast.If)
def drop_guard(f: Function, node: ast.If) -> Edits:
    if not node.orelse and last_line(node) - node.lineno <= 3:
        yield from _drop(f, node)


@_operator(ast.ExceptHandler, ast.Raise)
def wrong_exception(f: Function, node: ast.ExceptHandler | ast.Raise) -> Edits:
    name = node.type if isinstance(node, ast.ExceptHandler) else getattr(node.exc, "func", None)
    if isinstance(name, ast.Name):
        yield from (f.module.replace(name, other) for other in _ERRORS.get(name.id, []))
