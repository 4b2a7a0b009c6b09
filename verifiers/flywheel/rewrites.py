"""Rewrites of the reference that keep its behaviour, and change what no statement promises.

Each is a right solution, so a check that one of them fails is unfair.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...environments.flaws import edited_files
from ...environments.functions import Function, FunctionNode, module_of, syntax
from ...environments.trees import Tree, edited
from ...warehouse.records import Site
from .places import functions_at

_SET_BACKWARDS = "lambda x: [*x][::-1] if x.__class__.__name__ in ('set', 'frozenset') else x"
_ITERATING = frozenset(("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "sorted"))
_ITERATING |= {"join", "extend", "fromkeys", "max", "min"}


@dataclass(frozen=True, order=True)
class Pin:
    """Something in the reference that a test may rely on, though a solution could differ in it."""

    kind: Literal["name", "message", "order"]
    text: str  # the name, the message's code, or the function that runs through a set
    path: str = ""

    def __str__(self) -> str:
        what = {"name": "name", "message": "message", "order": "order of a set in"}[self.kind]
        return f"the {what} `{self.text}`"


def reordered(functions: Iterable[Function], *, ties: bool) -> dict[str, bytes]:
    """The files in which sets run backwards. With `ties`, `max` and `min` also take the last."""
    edits = []
    for function in functions:
        text = function.module.text(function.node)
        uses_sets = any(map(_makes_a_set, ast.walk(function.node)))
        breaks_ties = ties and re.search(r"(?s)\b(max|min)\(.*key\s*=", text)
        if uses_sets or breaks_ties:
            whole = syntax(function.source_after(function.module.replace(function.node, text)))
            node = next(n for n in ast.walk(whole) if isinstance(n, FunctionNode))
            for inner in list(ast.walk(node)):
                _turn_round(inner, ties)
            edits.append((function.module, function.redefined(node)))
    return edited_files(edits)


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
    library = edited(library, edited_files(edits))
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


def messages_in(function: Function) -> Iterator[tuple[ast.expr, str]]:
    """Each expression that words an error or a warning, and the code that has the words."""
    nodes = list(ast.walk(function.node))
    values = {
        target.id: node.value
        for node in (*function.module.node.body, *nodes)
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
    }
    for node in nodes:
        call = node.exc if isinstance(node, ast.Raise) else node
        is_warning = getattr(getattr(call, "func", None), "attr", "") == "warn"
        if isinstance(call, ast.Call) and call.args and (is_warning or call is not node):
            given = call.args[0]
            named = (values.get(getattr(inner, "id", "")) for inner in ast.walk(given))
            worded = next(filter(words_in, (given, *filter(None, named))), None)
            # An error's argument may be data, such as a key. A warning's never is.
            if worded := worded or (given if is_warning else None):
                yield given, ast.unparse(worded)


def words_in(node: ast.AST) -> list[str]:
    texts = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
    return [text.strip() for text in texts if isinstance(text, str) and " " in text]
