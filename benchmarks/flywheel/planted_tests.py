"""Over-strict hidden tests, planted to score the finding and mending of unfair ones.

    python benchmarks/flywheel/planted_tests.py WORKSPACE first|second

The entries in `planted/` are synthetic: a model wrote them. Each adds `lines` to the end of a
hidden `test`, or to its start with `at_start`. Its right solution is the reference with every `old`
of `right` replaced by `new`, in the task's chief file unless a `path` is given.
"""

import sys
import textwrap
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from taskmill.api import Workspace
from taskmill.api.context import Context
from taskmill.environments.functions import Function, first_line, last_line, module_of
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.trees import edited
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem
from taskmill.warehouse.records import Task, Verifier

_SHAPES = ("one_body", "one_site")  # in order of preference

_Entry = dict[str, Any]


@dataclass(frozen=True)
class Plant:
    task_id: str
    form: str  # "message", "private name", "flaky" or "other"
    test_patch: bytes  # takes the place of version 1's
    right_patch: bytes


def plants(context: Context, name: str) -> list[Plant]:
    """In a fixed order. Hardening keeps version 1, so it may have run on the workspace already."""

    def sift(target: tuple[Problem, _Entry]) -> list[Plant]:
        problem, entry = target
        if not (test := _hidden_test(problem, entry["test"])):
            return []
        patches = _test_patch(problem, test, entry), _right_patch(problem, entry)
        plant = Plant(problem.task.task_id, entry["form"], *patches)
        return [plant] if _belongs(problem, plant) else []

    kept = [
        plant for batch in context.run_batches(sift, _targets(context, name)) for plant in batch
    ]
    return sorted(kept, key=lambda plant: plant.task_id)


def _targets(context: Context, name: str) -> list[tuple[Problem, _Entry]]:
    """Each entry for which the pool has a task, and that task with version 1 of its verifier."""
    files = sorted(Path(__file__).with_name("planted").glob(f"{name}/*.toml"))
    entries = (e for file in files for e in tomllib.loads(file.read_text("utf-8"))["plant"])
    waiting = {(entry["path"], entry["function"]): entry for entry in entries}
    ids = [row["task_id"] for row in context.fetch("pool") if row["shape"] in _SHAPES]
    tasks = context.store.read(Task, task_id=ids)
    chosen: dict[str, _Entry] = {}
    for task in sorted(tasks, key=lambda task: (_SHAPES.index(task.shape), task.task_id)):
        if entry := waiting.pop((task.sites[0].path, task.sites[0].function), None):
            chosen[task.task_id] = entry
    problems = context.problems(list(chosen))
    first = context.store.read(Verifier, task_id=list(chosen), verifier_version=1)
    return [(replace(problems[v.task_id], verifier=v), chosen[v.task_id]) for v in first]


def _hidden_test(problem: Problem, name: str) -> Function | None:
    """The test of that name, or else the first hidden one that is a function."""
    found = []
    for test_id in sorted(problem.verifier.fail_to_pass):
        path, *names = test_id.partition("[")[0].split("::")
        if path.endswith(".py") and path in problem.trusted:
            functions = module_of(path, problem.trusted[path].data).functions
            found += [function for function in functions if function.name == ".".join(names)]
    return min(found, key=lambda function: function.node.name != name, default=None)


def _test_patch(problem: Problem, test: Function, entry: _Entry) -> bytes:
    module = test.module
    text = textwrap.indent(entry["lines"], module.indent(test.body[0]).decode())
    line = first_line(test.body[0]) if entry.get("at_start") else last_line(test.node) + 1
    edit = module.replace_lines(line, line - 1, text.encode().replace(b"\n", module.newline))
    planted = edited(problem.trusted, {module.path: edit.applied_to(module.data)})
    return make_patch(problem.bench.tree, planted)


def _right_patch(problem: Problem, entry: _Entry) -> bytes:
    tree = apply_patch(problem.start, problem.task.reference_patch or b"")
    for change in entry["right"]:
        path, old = change.get("path", entry["path"]), change["old"].encode()
        if old not in tree[path].data:
            raise ValueError(f"{path} does not contain {change['old']!r}.")
        tree = edited(tree, {path: tree[path].data.replace(old, change["new"].encode())})
    return make_patch(problem.start, tree)


def _belongs(problem: Problem, plant: Plant) -> bool:
    """A flaky test is not run, since chance would then decide what is in the set."""
    planted = replace(problem, verifier=replace(problem.verifier, test_patch=plant.test_patch))
    return _passes(problem, plant.right_patch) and (
        plant.form == "flaky"
        or (
            _passes(planted, problem.task.reference_patch or b"")
            and not _passes(planted, plant.right_patch)
        )
    )


def _passes(problem: Problem, patch: bytes) -> bool:
    result = grade(problem, patch, stop_early=True, check_machine=False)
    if result.outcome == "error":  # dropping the plant would make the set depend on the machine
        raise RuntimeError(f"Task {problem.task.task_id} cannot be graded. {result.reason}")
    return result.outcome == "pass"


if __name__ == "__main__":
    forms = Counter(plant.form for plant in plants(Workspace(sys.argv[1])._context, sys.argv[2]))
    for form, count in forms.most_common():
        print(count, form)
