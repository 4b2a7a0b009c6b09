"""Takes the tests that would give a task away out of the tree that the agent sees."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ..warehouse.records import BaselineTest
from .functions import FunctionNode, Module, first_line, module_of
from .trees import Tree, edited


class CannotHide(Exception):
    """A test is not a function that stands in the tree."""


def without_tests(tree: Tree, tests: Iterable[BaselineTest]) -> Tree:
    """Remove each test's function, and the tables that only removed functions used.

    Doctests stay: they are documentation, and often the specification.
    """
    lines: dict[str, set[int]] = defaultdict(set)
    for test in (test for test in tests if test.doctest is None):
        if test.path is None or test.line is None or test.path not in tree:
            raise CannotHide(test.test_id)
        lines[test.path].add(test.line)
    contents = {}
    for path, wanted in lines.items():
        module = module_of(path, tree[path].data)
        removed: list[ast.stmt] = [f.node for f in module.functions if f.line in wanted]
        if len(removed) != len(wanted):
            raise CannotHide(f"a test in {path} is not a function or method of its own")
        others = [file.data for name, file in tree.items() if name.endswith(".py") and name != path]
        contents[path] = _without(module, removed + _orphans(module, removed, others))
    return edited(tree, contents)


@lru_cache(maxsize=4096)
def _names(node: ast.AST) -> frozenset[str]:
    found = (n for n in ast.walk(node) if isinstance(n, ast.Name))
    return frozenset(name.id for name in found if isinstance(name.ctx, ast.Load))


def _orphans(module: Module, removed: list[ast.stmt], others: list[bytes]) -> list[ast.stmt]:
    """Module-level data, such as a list of inputs and answers, that nothing else refers to."""
    members = [m for n in module.node.body for m in (n.body if isinstance(n, ast.ClassDef) else ())]
    kept = [n for n in module.node.body if not isinstance(n, ast.ClassDef)] + members
    headers = [
        part
        for node in module.node.body
        if isinstance(node, ast.ClassDef)
        for part in (*node.decorator_list, *node.bases)
    ]
    used = set().union(*(_names(node) for node in (*kept, *headers) if node not in removed))
    unused = set().union(*map(_names, removed)) - used
    orphans = []
    for node in module.node.body:
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        name = getattr(targets[0], "id", "") if len(targets) == 1 else ""
        if isinstance(node, ast.Assign | ast.AnnAssign) and name in unused:
            imported = re.compile(rb"(import\b[^=]*?\b|\.)%s\b" % re.escape(name.encode()))
            if module.owns_lines(node) and not any(
                name.encode() in data and imported.search(data) for data in others
            ):
                orphans.append(node)
    return orphans


def _without(module: Module, nodes: list[ast.stmt]) -> bytes:
    replacements: dict[ast.stmt, bytes] = dict.fromkeys(nodes, b"")
    for block in _blocks(module.node):
        if all(node in replacements for node in block):
            replacements[block[0]] = module.indent(block[0]) + b"pass" + module.newline
    lines = list(module.lines)
    for node, text in replacements.items():
        first, last = first_line(node), module.end_with_comments(node)
        while first > 1 and module.lines[first - 2].lstrip()[:1] in (b"#", b""):
            first -= 1  # the comments and blank lines that lead up to it
        lines[first - 1 : last] = [text] + [b""] * (last - first)
    return b"".join(lines)


def _blocks(parent: ast.AST) -> Iterable[list[ast.stmt]]:
    """Blocks that may not be left empty."""
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, FunctionNode | ast.expr):
            yield from filter(
                None, (getattr(node, n, None) for n in ("body", "orelse", "finalbody"))
            )
            yield from _blocks(node)
