"""Writes the statement for a real commit: its message, its new names and some of its checks.

No line of the change to the code goes into it.
"""

import ast
import copy
import difflib
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from .commit_messages import read_message
from .functions import Function, module_of
from .spans import spans_of_tests
from .trees import Tree, changed_paths
from .workbench import Workbench

_MAX_DOCSTRING_CHARACTERS, _MIN_QUOTED_CHARACTERS = 700, 16
_CODE_WORD = re.compile(r"`([^`]+)`|\b(\w+)\(|\b([a-z]*_\w+|[a-z]+[A-Z]\w*)")
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_TEXT = re.compile(r"""(["'/`])((?:\\.|(?!\1).){6,}?)\1""")
_COMMENT = re.compile(r"\s*(#|//|/?\*|>>>|\.\.\. )")
_DATA_BYTES = 1 << 20


@dataclass(frozen=True)
class TestText:
    """A test that the commit adds or changes."""

    path: str
    name: str
    first_line: int
    lines: list[str]
    added: list[int]  # indexes into `lines`


@dataclass(frozen=True)
class CommitChange:
    bench: Workbench  # of the commit itself
    before: Tree

    @cached_property
    def _added(self) -> dict[str, dict[int, str]]:
        """For each changed file, its new lines by their numbers."""
        found = {}
        for path in changed_paths(self.before, self.bench.tree):
            old, new = (_lines(tree, path) for tree in (self.before, self.bench.tree))
            steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
            spans = (range(c, d) for tag, _, _, c, d in steps if tag != "equal")
            found[path] = {index + 1: new[index] for span in spans for index in span}
        return found

    def _new_text(self, is_wanted: Callable[[str], bool]) -> str:
        lines = (line for p, new in self._added.items() if is_wanted(p) for line in new.values())
        return "\n".join(line for line in lines if not _COMMENT.match(line))

    @cached_property
    def _new_code(self) -> str:
        return self._new_text(self.bench.is_library)

    @cached_property
    def _new_tests(self) -> str:
        return self._new_text(self.bench.is_test)

    @cached_property
    def _old_code(self) -> str:
        return "\n".join(
            line for p in self.bench.library(self.before) for line in _lines(self.before, p)
        )

    def quotes_code(self, text: str) -> bool:
        """Lines that the tests share, such as a message, and new signatures are no secret."""
        lines = (line.strip() for line in self._new_code.splitlines())
        known = "\n".join([self._new_tests, self._old_code, *self._prose])
        secret = (
            line for line in lines if len(line) >= _MIN_QUOTED_CHARACTERS and line not in known
        )
        return any(line in text for line in secret)

    @cached_property
    def _prose(self) -> list[str]:
        functions = (f for f in self._functions(self.bench.tree).values())
        headers = (
            f.module.lines[f.line - 1 : (f.body or f.node.body)[0].lineno - 1] for f in functions
        )
        return [b"".join(lines).decode() for lines in headers]

    def message(self, text: str) -> tuple[str, str]:
        """The subject and body, without words on how it was done."""
        inside = set(_WORD.findall(self._new_code)) - set(_WORD.findall(self._new_tests))

        def tells_how(paragraph: str) -> bool:
            code = " ".join(word for found in _CODE_WORD.findall(paragraph) for word in found)
            return not inside.isdisjoint(_WORD.findall(code)) or self.quotes_code(paragraph)

        subject, body = read_message(text)
        return "" if tells_how(subject) else subject, "\n\n".join(
            p for p in body if not tells_how(p)
        )

    def _functions(self, tree: Tree) -> dict[tuple[str, str], Function]:
        paths = (path for path in self._added if path in tree and self.bench.is_library(path))
        modules = (module_of(path, tree[path].data) for path in paths if path.endswith(".py"))
        return {(m.path, function.name): function for m in modules for function in m.functions}

    def interfaces(self) -> list[tuple[str, str]]:
        """By file, the Python functions that the tests use and are new, or take new arguments."""
        old, used = self._functions(self.before), set(_WORD.findall(self._new_tests))
        found: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for key, function in self._functions(self.bench.tree).items():
            name, is_new = function.node.name, key not in old
            is_used = (
                function.classes[-1] if name == "__init__" and function.classes else name
            ) in used
            if is_used and (is_new or _parameters(function) - _parameters(old[key])):
                stubs = found.setdefault(key[0], {}).setdefault(function.classes, [])
                stubs.append(_stub(function, with_docstring=is_new))
        return [
            (path, "\n\n".join(map(_in_class, by_class.items())))
            for path, by_class in found.items()
        ]

    def new_names(self, told: str) -> list[str]:
        """Words and modules that the tests need, and that neither the old code nor `told` has."""
        needed = set(_WORD.findall(_TEXT.sub(_unless_prose, self._new_tests)))
        given = set(_WORD.findall(f"{self._old_code}\n{told}"))
        code = _TEXT.sub(_unless_prose, self._new_code)
        tests = (path for path in self.before if self.bench.is_test(path))
        given.update(_WORD.findall("\n".join(x for p in tests for x in _lines(self.before, p))))
        words = {word for word in needed & set(_WORD.findall(code)) - given if len(word) > 2}
        files = (p for p in self._added if self.bench.is_library(p) and p not in self.before)
        return sorted(words) + [p for p in files if _module_name(p) in needed and p not in told]

    def new_messages(self, told: str) -> list[str]:
        """Wording that the tests share with the new code."""
        ours, found = [text for _, text in _TEXT.findall(self._new_code) if " " in text], {}
        for _, theirs in _TEXT.findall(self._new_tests):
            theirs = theirs.replace("\\", "")
            for text in ours:
                match = difflib.SequenceMatcher(None, theirs, text, False).find_longest_match()
                shared = theirs[match.a : match.a + match.size].strip()
                if (
                    len(shared) >= 10
                    and " " in shared
                    and shared not in f"{self._old_code}\n{told}"
                ):
                    found[shared] = None
        return [text for text in found if not any(text in other != text for other in found)]

    def tests(self, test_ids: Sequence[str] = ()) -> list[TestText]:
        found = []
        for path, added in self._added.items():
            if self.bench.is_test(path) and path in self.bench.tree:
                data, lines = self.bench.tree[path].data, _lines(self.bench.tree, path)
                for name, first, last in spans_of_tests(path, data, lines, test_ids):
                    if new := [n - first for n in added if first <= n <= last and added[n].strip()]:
                        text = textwrap.dedent("\n".join(lines[first - 1 : last])).split("\n")
                        found.append(TestText(path, name, first, text, new))
        return found


def _module_name(path: str) -> str:
    return PurePosixPath(re.sub(r"/(__init__|index)\.\w+$", "", path)).stem


def _unless_prose(text: re.Match[str]) -> str:
    return "" if " " in text[2] and text[1] != "/" else text[0]


def _lines(tree: Tree, path: str) -> list[str]:
    data = tree[path].data if path in tree and len(tree[path].data) < _DATA_BYTES else b""
    return [line.decode(errors="replace") for line in data.splitlines()]


def _parameters(function: Function) -> set[str]:
    return {node.arg for node in ast.walk(function.node.args) if isinstance(node, ast.arg)}


def _stub(function: Function, with_docstring: bool) -> str:
    node, text = copy.copy(function.node), ast.get_docstring(function.node) or ""
    plain = ("property", "staticmethod", "classmethod")
    node.decorator_list = [d for d in node.decorator_list if ast.unparse(d) in plain]
    node.body = [ast.Expr(ast.Constant(...))]
    prose = text.partition(">>>")[0][:_MAX_DOCSTRING_CHARACTERS].strip() if with_docstring else ""
    body = textwrap.indent(f'"""{prose}\n"""' if "\n" in prose else f'"""{prose}"""', "    ")
    return ast.unparse(node).replace("\n    ...", f"\n{body}" if prose else " ...")


def _in_class(entry: tuple[tuple[str, ...], list[str]]) -> str:
    classes, text = entry[0], "\n\n".join(entry[1])
    for name in reversed(classes):
        text = f"class {name}:\n{textwrap.indent(text, '    ')}"
    return text
