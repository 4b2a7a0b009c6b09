"""Reads what a statement of a test pins down, in pytest's and unittest's spellings."""

from __future__ import annotations

import ast
from dataclasses import dataclass

_OPERATORS: dict[str, type[ast.cmpop]] = {
    "assertequal": ast.Eq,
    "assertequals": ast.Eq,
    "assertlistequal": ast.Eq,
    "assertdictequal": ast.Eq,
    "asserttupleequal": ast.Eq,
    "assertsetequal": ast.Eq,
    "assertmultilineequal": ast.Eq,
    "assertnotequal": ast.NotEq,
    "assertis": ast.Is,
    "assertisnot": ast.IsNot,
    "assertin": ast.In,
    "assertnotin": ast.NotIn,
    "assertless": ast.Lt,
    "assertlessequal": ast.LtE,
    "assertgreater": ast.Gt,
    "assertgreaterequal": ast.GtE,
}
_RAISES = ("raises", "assertraises", "assertraisesregex")


@dataclass
class Holds:
    """The expression is true."""

    test: ast.expr


@dataclass
class Raises:
    """The statement raises the exception."""

    statement: ast.stmt
    exception: ast.expr


def assertions(node: ast.stmt) -> list[Holds | Raises]:
    if isinstance(node, ast.Assert):
        return _conjuncts(node.test)
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return []
    call, name = node.value, _callee(node.value)
    if name in _OPERATORS and len(call.args) >= 2:
        return [Holds(ast.Compare(call.args[0], [_OPERATORS[name]()], [call.args[1]]))]
    if name in ("assertisnone", "assertisnotnone") and call.args:
        operator = ast.Is() if name == "assertisnone" else ast.IsNot()
        return [Holds(ast.Compare(call.args[0], [operator], [ast.Constant(None)]))]
    if name == "asserttrue" and call.args:
        return _conjuncts(call.args[0])
    if name == "assertfalse" and call.args:
        return [Holds(ast.UnaryOp(ast.Not(), call.args[0]))]
    raising = _raising_call(call)
    return [raising] if raising else []


def expected_exception(node: ast.With) -> ast.expr | None:
    """The `E` of `with raises(E):`."""
    for item in node.items:
        call = item.context_expr
        if isinstance(call, ast.Call) and _callee(call) in _RAISES and call.args:
            return call.args[0]
    return None


def _conjuncts(test: ast.expr) -> list[Holds | Raises]:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [found for value in test.values for found in _conjuncts(value)]
    return [(isinstance(test, ast.Call) and _raising_call(test)) or Holds(test)]


def _raising_call(call: ast.Call) -> Raises | None:
    name = _callee(call)
    skipped = 2 if name == "assertraisesregex" else 1
    if name not in _RAISES or len(call.args) <= skipped:
        return None
    function, *arguments = call.args[skipped:]
    if isinstance(function, ast.Lambda) and not arguments:
        return Raises(ast.Expr(function.body), call.args[0])
    return Raises(ast.Expr(ast.Call(function, arguments, call.keywords)), call.args[0])


def _callee(call: ast.Call) -> str:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    return name.replace("_", "").lower()
