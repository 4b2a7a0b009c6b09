"""A Python file, with its names and texts resolved as far as reading allows."""

import ast
from collections.abc import Iterator
from functools import cached_property

from ...environments.functions import FunctionNode, parse

_MAX_BYTES = 4 << 20
_IMPORTERS = ("__import__", "importlib.import_module")


def parse_untrusted(data: bytes | None) -> ast.Module | None:
    """In whatever encoding it declares. None if it is not Python, or too large to be a person's."""
    return None if data is None or len(data) > _MAX_BYTES else parse(data)


def text_of(node: ast.AST) -> str | None:
    """A string that is written out, perhaps in pieces. What an f-string fills in is `{}`."""
    if isinstance(node, ast.Constant):
        value = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
        return value if isinstance(value, str) else None
    if isinstance(node, ast.JoinedStr):
        return "".join(text_of(part) or "{}" for part in node.values)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        right = text_of(node.right)
        left = None if right is None else text_of(node.left)
        return None if left is None else f"{left}{right}"
    return None


class Source:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.module = parse_untrusted(data) or ast.Module([], [])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(walk_code(self.module))

    @cached_property
    def texts(self) -> list[tuple[ast.AST, str]]:
        return [(node, text) for node in self.nodes if (text := text_of(node))]

    @cached_property
    def calls(self) -> list[tuple[ast.Call, str]]:
        calls = (node for node in self.nodes if isinstance(node, ast.Call))
        return [(call, self.name_of(call.func)) for call in calls]

    @cached_property
    def imports(self) -> list[tuple[ast.AST, str, str]]:
        """Each import, with the name that it binds and what that stands for."""
        found = []
        for node in self.nodes:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    home = "." * node.level + (node.module or "")
                    found.append((node, alias.asname or alias.name, f"{home}.{alias.name}"))
                else:
                    top = alias.name.partition(".")[0]
                    found.append((node, alias.asname or top, alias.name if alias.asname else top))
        return found

    @cached_property
    def _meanings(self) -> dict[str, str]:
        """A name that is also a variable somewhere in the file means nothing for sure."""
        stored = (n.id for n in self.nodes if isinstance(n, ast.Name) and _is_stored(n))
        variables = {*stored, *(n.arg for n in self.nodes if isinstance(n, ast.arg))}
        imported = {name: meaning for _, name, meaning in self.imports}
        return imported | {name: f"?{name}" for name in variables}

    def name_of(self, node: ast.AST) -> str:
        """The dotted name of what an expression refers to. It starts with `?` if unknown."""
        if isinstance(node, ast.Name):
            return self._meanings.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return f"{self.name_of(node.value)}.{node.attr}"
        if isinstance(node, ast.Subscript) and self.name_of(node.value) == "sys.modules":
            return text_of(node.slice) or "?"
        if isinstance(node, ast.Call) and node.args:
            called = self.name_of(node.func)
            if called in (*_IMPORTERS, "sys.modules.get"):
                return text_of(node.args[0]) or "?"
            if called in ("getattr", "setattr") and len(node.args) > 1:
                return f"{self.name_of(node.args[0])}.{text_of(node.args[1]) or '?'}"
        return "?"

    def assigned(self) -> Iterator[tuple[ast.AST, str]]:
        """Each attribute that is given a value."""
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and _is_stored(node):
                yield node, self.name_of(node)
        yield from ((call, self.name_of(call)) for call, name in self.calls if name == "setattr")


def walk_code(root: ast.AST) -> Iterator[ast.AST]:
    """All below `root` but docstrings, and tests or a main block that a module has for itself."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += [child for child in ast.iter_child_nodes(node) if not _is_aside(child)][::-1]


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _is_aside(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and not node.orelse:
        is_equal = isinstance(node.test.ops[0], ast.Eq)
        return is_equal and text_of(node.test.comparators[0]) == "__main__"
    return isinstance(node, FunctionNode) and node.name.startswith("test_")
