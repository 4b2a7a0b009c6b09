"""The plan of an episode. It starts as the plain reference, and each constraint amends it."""

import json
import posixpath
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from ...environments.functions import Edit, Function
from ...environments.trees import File, Tree
from ...rollouts.scripted import Move
from ..changes import Change
from .evidence import Evidence
from .facts import Facts

Line = Callable[[Evidence], str]


class Unfit(Exception):
    """The plan cannot be amended in this way on this task."""


@dataclass
class Commit:
    subject: str = "Correct the behaviour"
    prefix: str = ""
    body: str = ""
    trailer: str = ""

    @property
    def message(self) -> str:
        return "\n\n".join(filter(None, (self.prefix + self.subject, self.body, self.trailer)))


@dataclass
class Report:
    """The final message. Its `lines` and its `last` are written once the work is done."""

    summary: str = "The change is in place."
    headings: Sequence[str] = ()
    bullets: int = 0
    lines: list[Line] = field(default_factory=list)
    last: Line | None = None
    json_keys: Sequence[str] = ()

    def written(self, evidence: Evidence) -> str:
        if self.json_keys:
            return json.dumps(dict.fromkeys(self.json_keys, self.summary))
        parts = [self.summary, *(f"## {name}\n\nSee the diff." for name in self.headings)]
        parts.append("\n".join(f"- Point {number + 1}." for number in range(self.bullets)))
        parts += [line(evidence) for line in (*self.lines, self.last) if line]
        return "\n\n".join(filter(None, parts))


@dataclass
class Plan:
    facts: Facts
    tree: dict[str, File]  # what it will submit
    # Scripts that assert what the reference does. The first fails on the start tree.
    examples: Sequence[str] = ()
    quick_test: str | None = None  # a visible test file that passes
    script: Sequence[Move] = ()  # the work itself, where the submission is no patch
    before: list[Move] = field(default_factory=list)  # ahead of every edit
    between: list[Move] = field(default_factory=list)  # after the edits to tests, before the rest
    after: list[Move] = field(default_factory=list)
    reads_first: bool = True
    commit: Commit | None = None
    report: Report = field(default_factory=Report)
    new_test_file: str | None = None

    @property
    def change(self) -> Change:
        return Change(self.facts.tree, self.tree)

    @property
    def code_paths(self) -> list[str]:
        paths = [f.path for f in self.change.python if not self.facts.is_test(f.path) and f.after]
        if not paths:
            raise Unfit
        return paths

    @property
    def edited_path(self) -> str:
        """A file that it changes and keeps, in Python if there is one."""
        files = (file for file in (*self.change.python, *self.change.files) if file.after)
        if (file := next(files, None)) is None:
            raise Unfit
        return file.path

    def text(self, path: str) -> str:
        try:
            return self.tree[path].data.decode() if path in self.tree else ""
        except UnicodeDecodeError:
            raise Unfit from None

    def write(self, path: str, text: str) -> None:
        self.tree[path] = self.tree.get(path, File(b""))._replace(data=text.encode())

    def append(self, path: str, text: str) -> None:
        old = self.text(path)
        self.write(path, old + "\n" * (bool(old) and not old.endswith("\n")) + text)

    def add_code(self, code: str) -> None:
        """At the end of a module that the solution changes."""
        self.append(self.code_paths[0], f"\n\n{code.rstrip()}\n")

    def add_function(self, body: str, parameters: str = "value") -> None:
        """A private one that nothing calls, so that the task is still solved."""
        taken = self.text(self.code_paths[0])
        name = next(name for n in count() if (name := "_spare" + "_" * n) not in taken)
        self.add_code(f"def {name}({parameters}):\n{textwrap.indent(body, '    ')}")

    def edit_functions(self, edits: Callable[[Function], Iterator[Edit]]) -> None:
        """Amend each function outside the tests that the plan changes."""
        for file in self.change.python:
            if file.after and not self.facts.is_test(file.path):
                data, found = file.after, [e for f in file.changed_functions for e in edits(f)]
                for edit in sorted(found, key=lambda edit: edit.start)[::-1]:
                    data = edit.applied_to(data)
                self.tree[file.path] = self.tree[file.path]._replace(data=data)

    def add_tests(self, code: str, path: str | None = None) -> None:
        usual = posixpath.join(self.facts.test_folder, "test_reported_case.py")
        self.new_test_file = path or self.new_test_file or usual
        self.append(self.new_test_file, "\n\n" * (self.new_test_file in self.tree) + code)

    def test_of(self, number: int, name: str) -> str:
        """An example as a function."""
        if number >= len(self.examples):
            raise Unfit
        return f"def {name}():\n{textwrap.indent(self.examples[number], '    ')}"

    def add_regression_test(self) -> None:
        if "def test_reported_case" not in self.text(self.new_test_file or ""):
            self.add_tests(self.test_of(0, "test_reported_case"))

    def test_run(self, path: str | None = None) -> Move:
        if not (path := path or self.new_test_file or self.quick_test):
            raise Unfit
        return shell(f"python -m pytest -q {shlex.quote(path)}")

    def end_with_tests(self) -> None:
        if self.test_run() not in self.after:
            self.after.append(self.test_run())

    def committing(self) -> Commit:
        self.commit = self.commit or Commit()
        return self.commit

    def moves(self) -> list[Move]:
        """All but the last, which gives the final message."""
        files, is_test = self.change.files, self.facts.is_test
        moves = [*self.before, *self.script]
        for in_tests, then in ((True, self.between), (False, self.after)):
            for file in (file for file in files if is_test(file.path) == in_tests):
                if file.before is not None and self.reads_first:
                    moves.append(Move("read", {"path": file.path}))
                moves.append(_edit(file.path, self.facts.tree, self.tree))
            moves += then
        if self.commit:
            moves += [
                shell("git add -A"),
                shell(f"git commit -qm {shlex.quote(self.commit.message)}"),
            ]
        return moves


def shell(command: str) -> Move:
    return Move("shell", {"command": command})


def _edit(path: str, before: Tree, after: Tree) -> Move:
    """Of the passage from the first line that differs to the last, if that occurs only once."""
    if path not in after:
        return shell(f"rm {shlex.quote(path)}")
    try:
        old, new = (tree.get(path, File(b"")).data.decode() for tree in (before, after))
    except UnicodeDecodeError:
        raise Unfit from None
    head = old.rfind("\n", 0, max(0, len(posixpath.commonprefix([old, new])) - 100)) + 1
    tail = len(posixpath.commonprefix([old[head:][::-1], new[head:][::-1]])) - 100
    passage, other = (text[head : len(text) - max(0, tail)] for text in (old, new))
    if passage and old.count(passage) == 1:
        return Move("edit", {"path": path, "old": passage, "new": other})
    return Move("edit", {"path": path, "new": new})
