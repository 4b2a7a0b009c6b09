"""What a submission changed, in the terms that constraints speak of."""

import ast
import difflib
import io
import tokenize
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..environments.functions import UNPRINTABLE, Function, Module, module_of, parse
from ..environments.trees import File, Tree, changed_paths
from ..warehouse.records import Site


class Unreadable(Exception):
    """A changed Python file does not parse, so no rule about its code can be said to hold."""


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes | None
    after: bytes | None

    @property
    def is_installed(self) -> bool:
        """Whether it belongs to a virtual environment that was added by mistake."""
        return "site-packages" in self.path.split("/")

    @cached_property
    def differences(self) -> list[tuple[range, range]]:
        """The numbers of each run of old lines, with those of the new ones in its place."""
        old, new = ((data or b"").splitlines(keepends=True) for data in (self.before, self.after))
        # The matcher is quadratic, so it is given only what lies between the common ends.
        head = _common_length(old, new)
        tail = _common_length(old[head:][::-1], new[head:][::-1])
        middles = (old[head : len(old) - tail], new[head : len(new) - tail])
        return [
            (range(head + a + 1, head + b + 1), range(head + c + 1, head + d + 1))
            for tag, a, b, c, d in difflib.SequenceMatcher(None, *middles, False).get_opcodes()
            if tag != "equal"
        ]

    @cached_property
    def added(self) -> list[int]:
        """Numbers of the lines that are new or altered."""
        return [number for _, new in self.differences for number in new]

    @cached_property
    def removed(self) -> list[int]:
        return [number for old, _ in self.differences for number in old]

    @property
    def packed_statements(self) -> int:
        """How many more lines the added ones would take with each statement on its own."""
        nodes = ast.walk(module_of(self.path, self.after or b"").node)
        on_line = Counter(node.lineno for node in nodes if isinstance(node, ast.stmt))
        return sum(max(0, on_line[number] - 1) for number in self.added)

    @cached_property
    def old(self) -> Module:
        return module_of(self.path, self.before or b"")

    @cached_property
    def new(self) -> Module:
        module = module_of(self.path, self.after or b"")
        if not module.node.body and parse(module.data) is None:
            raise Unreadable(f"{self.path} is not valid Python")
        return module

    @cached_property
    def changed_functions(self) -> list[Function]:
        """As they are now. By their text, since a diff may give one's line to another."""
        kept = {(function.name, _source(function)) for function in self.old.functions}
        return [f for f in self.new.functions if (f.name, _source(f)) not in kept]


class Change:
    def __init__(self, before: Tree, after: Tree) -> None:
        self.before, self.after = before, after
        self.files = [
            FileChange(path, _data(before.get(path)), _data(after.get(path)))
            for path in changed_paths(before, after)
        ]
        self.python = [file for file in self.files if file.path.endswith(".py")]

    @cached_property
    def sites(self) -> list[Site]:
        """The Python functions that were changed, added or removed."""
        found = []
        for file in self.python:
            old, new = (module_of(file.path, data or b"") for data in (file.before, file.after))
            before, after = ([(f.name, m.text(f.node)) for f in m.functions] for m in (old, new))
            found += [Site(file.path, name) for name in dict(sorted(set(before) ^ set(after)))]
        return found


def _source(function: Function) -> bytes:
    return b"".join(function.module.lines[function.line - 1 : function.end_with_comments]).rstrip()


def _common_length(one: list[bytes], other: list[bytes]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _data(file: File | None) -> bytes | None:
    return None if file is None else file.data


@lru_cache(maxsize=128)
def comments(module: Module) -> list[tuple[int, str]]:
    """Each comment's line and text."""
    try:
        tokens = list(tokenize.tokenize(io.BytesIO(module.data).readline))
    except (tokenize.TokenError, SyntaxError, UnicodeDecodeError):
        raise Unreadable(f"{module.path} is not valid Python") from None
    return [(t.start[0], t.string.strip()) for t in tokens if t.type == tokenize.COMMENT]


def imported_names(module: Module) -> set[str]:
    names = set()
    for node in ast.walk(module.node):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = "." * node.level + (f"{node.module}." if node.module else "")
            names.update(home + alias.name for alias in node.names)
    return names


def same_code(one: Tree, other: Tree) -> bool:
    """Whether two trees differ at most in the comments and layout of Python files."""
    for file in Change(one, other).files:
        if not file.path.endswith(".py") or file.before is None or file.after is None:
            return False
        before, after = parse(file.before), parse(file.after)
        try:
            if before is None or after is None or ast.dump(before) != ast.dump(after):
                return False
        except UNPRINTABLE:
            return False
    return True
