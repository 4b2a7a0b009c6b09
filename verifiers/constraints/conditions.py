"""What can make a constraint apply only sometimes. Each is decided by the submitted code."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..changes import FileChange
from .evidence import Evidence
from .facts import Facts
from .plans import Plan


@dataclass(frozen=True)
class _Test:
    wording: str
    holds: Callable[[list[FileChange], Any], bool]
    bring_about: Callable[[Plan, Any], object]
    topic: str = ""  # of the kinds that could settle it, and so never stand beside it


def _has_new_function(file: FileChange) -> bool:
    return bool({f.name for f in file.new.functions} - {f.name for f in file.old.functions})


_TESTS = {
    "touches": _Test(
        "you change `{}`",
        lambda files, path: any(file.path == path for file in files),
        lambda plan, path: plan.append(path, "_SPARE = None\n"),
    ),
    "more_lines": _Test(
        "you add or alter more than {} lines of Python outside the tests",
        lambda files, limit: sum(len(file.added) for file in files) > limit,
        lambda plan, limit: plan.add_code("_SPARE = None\n" * (limit + 1)),
        "size",
    ),
    "adds_function": _Test(
        "you add a top-level function or a method outside the tests",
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
        """A module is drawn by its size, so that it often holds and gives nothing away."""
        names = ["more_lines", "adds_function", *["touches"] * 3 * (len(facts.modules) > 1)]
        if (name := chance.choice(names)) == "touches":
            sizes = [len(facts.tree[path].data) + 1 for path in facts.modules]
            return cls(name, chance.choices(facts.modules, sizes)[0])
        return cls(name, chance.choice((2, 3, 5, 10)) if name == "more_lines" else None)

    @classmethod
    def parse(cls, text: str) -> "Condition":
        ((name, value),) = json.loads(text).items()
        return cls(name, value)

    @property
    def json(self) -> str:
        return json.dumps({self.name: self.value})

    @property
    def clause(self) -> str:
        return _TESTS[self.name].wording.format(self.value)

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
