"""What can make a constraint apply only sometimes. Each is decided by the submitted code."""

import ast
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..changes import FileChange
from .evidence import Evidence
from .facts import Facts
from .novelty import new_nodes
from .plans import Plan


@dataclass(frozen=True)
class _Test:
    wording: Callable[[Any], str]
    holds: Callable[[list[FileChange], Any], bool]
    bring_about: Callable[[Plan, Any], object]
    topic: str = ""  # of the kinds that could settle it, and so never stand beside it


def _has_new_function(file: FileChange) -> bool:
    return bool({f.name for f in file.new.functions} - {f.name for f in file.old.functions})


def _writes(files: list[FileChange], keyword: str) -> bool:
    def is_wanted(node: ast.AST) -> bool:
        return isinstance(node, ast.Return) if keyword == "return" else node in tests

    nodes = (node for f in files for module in (f.old, f.new) for node in ast.walk(module.node))
    tests = {node.test for node in nodes if isinstance(node, ast.If)}
    return bool(new_nodes(files, is_wanted, edited=True))


_STATEMENTS = {
    "return": "a `return` statement",
    "if": "the condition of an `if` or `elif` statement",
}
_TESTS = {
    "touches": _Test(
        lambda paths: f"you change {' or '.join(f'`{path}`' for path in paths)}",
        lambda files, paths: any(file.path in paths for file in files),
        lambda plan, paths: plan.append(paths[0], "_SPARE = None\n"),
    ),
    "more_lines": _Test(
        "you add or alter more than {} lines of Python outside the tests".format,
        lambda files, limit: sum(len(file.added) for file in files) > limit,
        lambda plan, limit: plan.add_code("_SPARE = None\n" * (limit + 1)),
        "size",
    ),
    "writes": _Test(
        lambda keyword: f"you add or alter {_STATEMENTS[keyword]} outside the tests",
        _writes,
        lambda plan, _: plan.add_function("if value.spare:\n    return value.spare"),
    ),
    "adds_function": _Test(
        lambda _: "you add a top-level function or a method outside the tests",
        lambda files, _: any(map(_has_new_function, files)),
        lambda plan, _: plan.add_function("pass"),
        "new-names",
    ),
}


@dataclass(frozen=True)
class Condition:
    name: str
    value: Any = None

    @classmethod
    def draw(cls, facts: Facts, chance: random.Random) -> "Condition":
        """One that solutions often meet. It is blind to the fix, and so gives nothing away."""
        options = [cls("writes", chance.choice(list(_STATEMENTS)))]
        if limits := [n for n in (2, 3, 5, 10, 20, 40) if n <= facts.reference_lines / 2]:
            options.append(cls("more_lines", limits[-1]))
        if facts.task_kind != "repair":
            options.append(cls("adds_function"))
        if paths := _half_of(facts, chance):
            options += [cls("touches", paths)] * 2
        return chance.choice(options)

    @classmethod
    def parse(cls, text: str) -> "Condition":
        ((name, value),) = json.loads(text).items()
        return cls(name, value)

    @property
    def json(self) -> str:
        return json.dumps({self.name: self.value})

    @property
    def clause(self) -> str:
        return _TESTS[self.name].wording(self.value)

    @property
    def topic(self) -> str:
        return _TESTS[self.name].topic

    def wrap(self, rule: str) -> str:
        return f"{rule} This rule applies only if {self.clause}."

    def holds(self, evidence: Evidence) -> bool:
        files = [file for file in evidence.change.python if not evidence.is_test(file.path)]
        return _TESTS[self.name].holds(files, self.value)

    def bring_about(self, plan: Plan) -> None:
        _TESTS[self.name].bring_about(plan, self.value)


def _half_of(facts: Facts, chance: random.Random) -> list[str]:
    """Up to three modules that hold about half of the library's code, if the draw finds such."""
    sizes = {path: len(facts.tree[path].data) + 1 for path in facts.modules}
    drawn = chance.choices(list(sizes), list(sizes.values()), k=3) if sizes else []
    for count in (1, 2, 3):
        paths = sorted(set(drawn[:count]))
        if 0.3 <= sum(map(sizes.__getitem__, paths)) / (sum(sizes.values()) or 1) <= 0.9:
            return paths
    return []
