"""Rewrites of the reference that keep its behaviour, and change what no statement promises.

Each is a right solution, so a check that one of them fails is unfair.
"""

import ast
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from ...environments.flaws import Edited
from ...environments.functions import Function, FunctionNode, module_of, syntax
from ...environments.messages import messages_in
from ...environments.trees import Tree, edited
from ...warehouse.records import Site
from .places import functions_at

_SET_BACKWARDS = "lambda x: [*x][::-1] if x.__class__.__name__ in ('set', 'frozenset') else x"
_ITERATING = frozenset(("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "sorted"))
_ITERATING |= {"join", "extend", "fromkeys", "max", "min"}
# An error that the library raises itself is left as it is, and so is a key.
_REWORDING = """
try: pass
except KeyError: raise
except Exception as _error:
    _at = _error.__traceback__
    while _at.tb_next: _at = _at.tb_next
    _step = __import__("dis").opname[_at.tb_frame.f_code.co_code[_at.tb_lasti]]
    _home = _at.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    if _step != "RAISE_VARARGS" or _home != __name__.partition(".")[0]:
        _error.args = ["other words"]
    raise
"""


@dataclass(frozen=True, order=True)
class Pin:
    """Something in the reference that a test may rely on, though a solution could differ in it."""

    kind: Literal["name", "message", "wording", "order"]
    text: str  # the name, the message's code, or a function
    path: str = ""

    def __str__(self) -> str:
        phrases = {"wording": "wording of errors from", "order": "order of a set in"}
        what = phrases.get(self.kind, self.kind)
        return f"the {what} `{self.text}`"


def reordered(functions: Iterable[Function], *, ties: bool) -> dict[str, bytes]:
    """The files in which sets run backwards. With `ties`, `max` and `min` also take the last."""
    edits = []
    for function in functions:
        text = function.module.text(function.node)
        uses_sets = any(map(_makes_a_set, ast.walk(function.node)))
        breaks_ties = ties and re.search(r"(?s)\b(max|min)\(.*key\s*=", text)
        if uses_sets or breaks_ties:
            for inner in list(ast.walk(node := _copy_of(function))):
                _turn_round(inner, ties)
            edits.append((function.module, function.redefined(node)))
    return Edited(edits)


def _copy_of(function: Function) -> FunctionNode:
    same = function.module.replace(function.node, function.module.text(function.node))
    return next(
        n for n in ast.walk(syntax(function.source_after(same))) if isinstance(n, FunctionNode)
    )


def _reworded(functions: Iterable[Function]) -> dict[str, bytes]:
    """The errors that they pass on from Python or another library have other words."""
    edits = []
    for function in functions:
        node, guard = _copy_of(function), syntax(_REWORDING).body[0]
        assert isinstance(guard, ast.Try)
        at = len(node.body) - len(function.body)
        guard.body, node.body[at:] = node.body[at:] or [ast.Pass()], [guard]
        edits.append((function.module, function.redefined(node)))
    return Edited(edits)


def _makes_a_set(node: ast.AST) -> bool:
    is_of_keys = isinstance(node, ast.BinOp) and ".keys()" in ast.unparse(node)
    is_named = getattr(node, "id", "") in ("set", "frozenset")
    return is_named or is_of_keys or isinstance(node, ast.Set | ast.SetComp)


def _turn_round(node: ast.AST, ties: bool) -> None:
    def backwards(items: ast.expr, how: str = _SET_BACKWARDS) -> ast.expr:
        return ast.Call(ast.parse(how, mode="eval").body, [items], [])

    if isinstance(node, ast.For | ast.comprehension):
        node.iter = backwards(node.iter)
    elif isinstance(node, ast.Starred) and isinstance(node.ctx, ast.Load):
        node.value = backwards(node.value)
    elif isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        has_key = any(keyword.arg == "key" for keyword in node.keywords)
        if ties and name in ("max", "min") and has_key and len(node.args) == 1:
            node.args = [backwards(node.args[0], "lambda x: [*x][::-1]")]
        elif name in _ITERATING:
            node.args = [a if isinstance(a, ast.Starred) else backwards(a) for a in node.args]


def rewritten(library: Tree, pins: Collection[Pin]) -> Tree:
    """The same behaviour, with each of these things otherwise."""
    places = [Site(pin.path, pin.text) for pin in pins if pin.kind == "order"]
    library = edited(library, reordered(functions_at(library, places), ties=False))
    edits = []
    for path in {pin.path for pin in pins if pin.kind == "message"}:
        module = module_of(path, library[path].data)
        found = (pair for function in module.functions for pair in messages_in(function))
        nodes = {node for node, text in found if Pin("message", text, path) in pins}
        edits += [(module, module.replace(node, '"other words"')) for node in nodes]
    library = edited(library, Edited(edits))
    places = [Site(pin.path, pin.text) for pin in pins if pin.kind == "wording"]
    library = edited(library, _reworded(functions_at(library, places)))
    if not (names := "|".join(pin.text for pin in pins if pin.kind == "name")):
        return library
    pattern, new = rf"(?:\b|(?<=[^\W_])(?=__))({names})\b", r"\1_other"  # also where it is mangled
    return {
        re.sub(pattern, new, path): file._replace(
            data=re.sub(pattern.encode(), new.encode(), file.data)
        )
        if path.endswith(".py")
        else file
        for path, file in library.items()
    }
