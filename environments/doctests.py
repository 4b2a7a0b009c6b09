"""A library's doctests: cases made from their examples, and docstrings with them taken out."""

import ast
import builtins
import doctest
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..warehouse.records import BaselineTest
from .functions import FunctionNode, Module, last_line, module_of, parse
from .guest.literals import import_block
from .guest.naming import is_private, is_pure
from .guest.values import NotPlain, encode
from .trees import Tree, edited

_MAX_STATEMENTS = 10


def proposals_in(text: str, path: str, packages: tuple[str, ...]) -> Iterator[list[dict[str, Any]]]:
    """For each example that shows a literal, programs that may give it: the shorter first."""
    module = _module_name(path, packages)
    with suppress(ValueError):  # its examples are badly indented
        earlier: list[ast.stmt] = []
        for example in doctest.DocTestParser().get_examples(text):
            body = (parse(example.source) or ast.Module([], [])).body
            if example.exc_msg or example.options.get(doctest.SKIP) or len(body) != 1:
                continue
            with suppress(ValueError, SyntaxError, TypeError, NotPlain):
                expected = {"value": encode(ast.literal_eval(example.want.strip()))}
                if isinstance(body[0], ast.Expr) and "print(" not in example.source:
                    needed = [node for node in earlier if not isinstance(node, ast.Expr)]
                    programs = (_program(_slice(s, body[0]), module) for s in (needed, earlier))
                    codes = [code for code in dict.fromkeys(programs) if code]
                    yield from [[{"code": c, "expected": expected} for c in codes]] * bool(codes)
            earlier += body


def _module_name(path: str, packages: tuple[str, ...]) -> str:
    """The nearest public module, which usually hands on what a private one defines."""
    roots = [posixpath.dirname(package) for package in packages if path.startswith(package)]
    parts = posixpath.relpath(path, roots[0] or ".").removesuffix(".py").split("/") if roots else []
    public = next((at for at, part in enumerate(parts) if part.startswith("_")), len(parts))
    return ".".join(parts[:public])


def _names(node: ast.AST) -> tuple[set[str], set[str]]:
    """Those that it reads, and those that it binds."""
    read, bound = set(), set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name):
            (read if isinstance(inner.ctx, ast.Load) else bound).add(inner.id)
        elif isinstance(inner, ast.alias):
            bound.add(inner.asname or inner.name.partition(".")[0])
        elif isinstance(inner, ast.arg):
            bound.add(inner.arg)
        elif isinstance(inner, FunctionNode | ast.ClassDef):
            bound.add(inner.name)
    return read, bound


def _slice(earlier: list[ast.stmt], last: ast.stmt) -> list[ast.stmt]:
    variables = {name for node in earlier for name in _names(node)[1] if not _is_import(node)}
    kept, needed = [last], _names(last)[0]
    for node in reversed(earlier):
        read, bound = _names(node)
        if needed & (bound | read & variables) or "*" in bound:
            kept.insert(0, node)
            needed = needed - bound | read
    return kept


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _program(statements: list[ast.stmt], module: str) -> str | None:
    whole = ast.Module(statements, [])
    read, bound = _names(whole)
    free = read - bound - set(vars(builtins))
    attributes = (node.attr for node in ast.walk(whole) if isinstance(node, ast.Attribute))
    imports = {ast.unparse(node) for node in statements if _is_import(node)}
    owners = {getattr(n.value, "id", "") for n in ast.walk(whole) if isinstance(n, ast.Attribute)}
    homes = {line.split()[1].partition(".")[0] for line in imports}
    if not all(map(is_pure, (homes | free & owners) & sys.stdlib_module_names)):
        return None
    words = (*free, *attributes, *re.findall(r"\w+", " ".join(imports)))
    if any(map(is_private, words)) or len(statements) > _MAX_STATEMENTS or "*" in bound:
        return None
    if (free and not module) or not (
        imports := imports | {f"from {module} import {n}" for n in free}
    ):
        return None
    body = "\n".join(ast.unparse(node) for node in statements if not _is_import(node))
    return f"{import_block(imports)}\n\n{body}"


def without_examples(tree: Tree, tests: Iterable[BaselineTest]) -> Tree:
    """The tree with the examples of these doctests gone from their docstrings. The prose stays."""
    texts: dict[str, set[str]] = {}
    for test in (test for test in tests if test.doctest):
        texts.setdefault(test.test_id.partition("::")[0], set()).add(
            "".join(f"{test.doctest}".split())
        )
    contents = {}
    for path, wanted in texts.items():
        module = module_of(path, tree[path].data)
        lines = list(module.lines)
        for node, squeezed in _texts_with_examples(module):
            if squeezed in wanted:
                in_example = False
                for number in range(node.lineno, last_line(node)):
                    text = lines[number].strip()
                    in_example = text.startswith(b">>>") or (in_example and bool(text))
                    closing = re.search(rb"('''|\"\"\")\s*$", lines[number])
                    if in_example:
                        is_last = closing and number == last_line(node) - 1
                        lines[number] = (
                            module.indent(node) + closing[0] if closing and is_last else b""
                        )
        contents[path] = b"".join(lines)
    return edited(tree, contents)


@lru_cache(maxsize=64)
def _texts_with_examples(module: Module) -> list[tuple[ast.Constant, str]]:
    """Each without its white space."""
    found = (node for node in ast.walk(module.node) if isinstance(node, ast.Constant))
    texts = ((node, node.value) for node in found if isinstance(node.value, str))
    return [(node, "".join(text.split())) for node, text in texts if ">>>" in text]
