"""A module's functions, and edits to them that leave every other byte as it was.

Edits are splices at the positions that `ast` reports. That keeps the formatting as a concrete
syntax tree would, at a speed that lets a repair search try thousands of them.
"""

import ast
import codecs
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .guest.naming import is_private

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Located = ast.expr | ast.stmt | ast.keyword | ast.arg
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Scope = FunctionNode | ast.ClassDef | ast.Lambda | _Comprehension

# What `ast.dump` and `ast.unparse` raise on valid code that is too deep, or has a huge number.
UNPRINTABLE = (RecursionError, ValueError)

# Old escape sequences in the code that we parse are not our user's concern.
for _category in (SyntaxWarning, DeprecationWarning):
    warnings.filterwarnings("ignore", category=_category, module="<unknown>")


def syntax(source: bytes | str) -> ast.Module:
    """`ast.parse` for threads: CPython 3.11 raises SystemError when two parses interleave."""
    for _ in range(20):
        with suppress(SystemError):
            return ast.parse(source)
    return ast.parse(source)


def parse(source: bytes | str) -> ast.Module | None:
    """None for anything that is not valid Python."""
    try:
        return syntax(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: bytes

    def applied_to(self, data: bytes) -> bytes:
        return data[: self.start] + self.text + data[self.end :]


class Module:
    """One that is not valid Python in UTF-8 has no functions."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self.lines = data.splitlines(keepends=True)
        self.newline = b"\r\n" if data.partition(b"\n")[0].endswith(b"\r") else b"\n"
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._starts[0] = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        is_utf8 = data.decode(errors="ignore").encode() == data
        self.node = (parse(data) if is_utf8 else None) or ast.Module([], [])

    @cached_property
    def functions(self) -> list["Function"]:
        """Functions and methods. One that is nested in another counts as part of it."""
        return list(self._functions(self.node, ()))

    def _functions(self, parent: ast.AST, classes: tuple[str, ...]) -> Iterator["Function"]:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, FunctionNode):
                yield Function(self, node, classes)
            elif isinstance(node, ast.ClassDef):
                yield from self._functions(node, (*classes, node.name))
            elif not isinstance(node, ast.expr):
                yield from self._functions(node, classes)

    def start(self, node: Located) -> int:
        return self._starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        return self._starts[last_line(node) - 1] + (node.end_col_offset or 0)

    def text(self, node: Located) -> str:
        return self.data[self.start(node) : self.end(node)].decode()

    def replace(self, node: Located, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text.encode())

    def replace_lines(self, first: int, last: int, text: bytes = b"") -> Edit:
        return Edit(self._starts[first - 1], self._starts[last], text)

    def indent(self, node: Located) -> bytes:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def end_with_comments(self, node: ast.stmt) -> int:
        last = last_line(node)
        for number, line in enumerate(self.lines[last:], last + 1):
            if line.lstrip().startswith(b"#") and line.index(b"#") > node.col_offset:
                last = number
            elif line.strip():
                break
        return last

    def owns_lines(self, node: ast.stmt) -> bool:
        """Whether nothing but a comment shares the statement's lines."""
        after = self.data[self.end(node) : self._starts[last_line(node)]].strip()
        return node.col_offset == len(self.indent(node)) and after[:1] in (b"", b"#")


@lru_cache(maxsize=128)
def module_of(path: str, data: bytes) -> Module:
    """Parsed once, since the tasks of an environment share most of their files."""
    return Module(path, data)


@dataclass(frozen=True, eq=False)
class Function:
    module: Module
    node: FunctionNode
    classes: tuple[str, ...]

    @property
    def name(self) -> str:
        return ".".join((*self.classes, self.node.name))

    @property
    def line(self) -> int:
        """Of its first decorator, as in a code object."""
        return first_line(self.node)

    @property
    def span(self) -> range:
        return range(self.line, last_line(self.node) + 1)

    @property
    def end_with_comments(self) -> int:
        """The last line, counting indented comments that trail the last statement."""
        return self.module.end_with_comments(self.node)

    @property
    def body(self) -> list[ast.stmt]:
        """Without the docstring."""
        return self.node.body[ast.get_docstring(self.node) is not None :]

    @cached_property
    def size(self) -> int:
        """In statements."""
        return sum(isinstance(node, ast.stmt) for part in self.body for node in ast.walk(part))

    @cached_property
    def outline(self) -> str:
        return outline(self.node)

    @property
    def is_public(self) -> bool:
        parts = (*self.module.path.removesuffix(".py").split("/"), *self.name.split("."))
        return not any(map(is_private, parts))

    @cached_property
    def variables(self) -> dict[str, int]:
        """Parameters and locals, with the line on which each is first bound."""
        return {name: min(line for line, _ in places) for name, places in self._bindings.items()}

    def sees(self, node: ast.expr, name: str) -> bool:
        """Whether a variable is in scope there, and not only in some comprehension or closure."""
        module, scopes = self.module, (scope for _, scope in self._bindings[name])
        return any(module.start(s) <= module.start(node) < module.end(s) for s in scopes)

    @cached_property
    def _bindings(self) -> dict[str, list[tuple[int, Located]]]:
        """For each variable, the lines that bind it and the scope of each."""
        found: dict[str, list[tuple[int, Located]]] = {}
        pending: list[tuple[ast.AST, Located]] = [(self.node, self.node)]
        for node, scope in pending:
            if isinstance(node, ast.arg):
                found.setdefault(node.arg, []).append((node.lineno, scope))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                found.setdefault(node.id, []).append((node.lineno, scope))
            inner = node if isinstance(node, _Scope) else scope
            pending += [(child, inner) for child in ast.iter_child_nodes(node)]
        return found

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """For each variable, the attributes of it that the function uses without calling them."""
        called = {node.func for node in ast.walk(self.node) if isinstance(node, ast.Call)}
        found: dict[str, list[str]] = {}
        for node in ast.walk(self.node):
            if isinstance(node, ast.Attribute) and node not in called:
                owner = getattr(node.value, "id", "")
                if owner in self.variables and node.attr not in found.setdefault(owner, []):
                    found[owner].append(node.attr)
        return found

    def redefined(self, node: FunctionNode) -> Edit:
        """The edit that puts this definition in the function's place. Its layout is not kept."""
        indent, text = self.module.indent(self.node).decode(), f"{ast.unparse(node)}\n"
        # The lines inside a docstring are its text, and stay as they are.
        nodes = ast.walk(syntax(text)) if indent and ('"""' in text or "'''" in text) else ()
        strings = (n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr))
        kept = {line for n in strings for line in range(n.lineno, last_line(n))}
        lines = enumerate(text.split("\n"))
        text = "\n".join(indent * (bool(line) and at not in kept) + line for at, line in lines)
        return self.module.replace_lines(self.line, last_line(self.node), text.encode())

    def parse_after(self, edit: Edit) -> ast.Module | None:
        """None if the edit leaves something that Python cannot compile."""
        node = parse(self.source_after(edit))
        try:
            return node if node and compile(node, "<unknown>", "exec", dont_inherit=True) else None
        except SyntaxError:
            return None

    def holds(self, edit: Edit) -> bool:
        return self._whole.start <= edit.start and edit.end <= self._whole.end

    @cached_property
    def _whole(self) -> Edit:
        return self.module.replace_lines(self.line, self.end_with_comments)

    def has_same_head(self, source: str) -> bool:
        """Whether what `source_after` gave is still one function, with only another body."""
        statements = (parse(source) or ast.Module([], [])).body
        if self.module.indent(self.node) and len(statements) == 1:
            statements = getattr(statements[0], "body", [])
        return [_head(node) for node in statements] == [self._head]

    @cached_property
    def _head(self) -> str | None:
        return _head(self.node)

    def source_after(self, *edits: Edit) -> str:
        """The edited function as a module of its own, inside a stand-in for its class.

        The last edit in the file comes first.
        """
        start = self._whole.start
        data = self.module.data[start : self._whole.end]
        for edit in edits:
            data = data[: max(0, edit.start - start)] + edit.text + data[edit.end - start :]
        text = data.decode()
        if not self.module.indent(self.node):
            return text
        return f"class {self.classes[-1]}:\n{text}" if self.classes else f"if 1:\n{text}"


def _head(node: ast.stmt) -> str | None:
    if not isinstance(node, FunctionNode):
        return None
    parts = (*node.decorator_list, node.args, *filter(None, [node.returns]))
    return " ".join((type(node).__name__, node.name, *map(ast.dump, parts)))


def outline(node: FunctionNode) -> str:
    """A function's code, whatever its layout, docstring, name and the names of its variables."""
    body = node.body[ast.get_docstring(node) is not None :]
    numbers: dict[str, int] = {}
    for inner in ast.walk(node):
        if isinstance(inner, ast.arg) or isinstance(getattr(inner, "ctx", None), ast.Store):
            numbers.setdefault(
                getattr(inner, "arg", None) or getattr(inner, "id", ""), len(numbers)
            )
    text = " ".join(map(ast.dump, (node.args, *body)))
    return re.sub(r"(?:Name\(id|arg\(arg)='(\w+)'", lambda m: str(numbers.get(m[1], m[0])), text)


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno
