"""The patches that hardening is scored on, made in ways that hardening itself does not use.

    python benchmarks/flywheel/frozen_patches.py WORKSPACE

The bodies in `frozen/` were written by a model, in two sets that were made apart from each other.
More right ones come from `restructuring.py`.
Version 1 of its task's verifier accepts every patch in the set, the wrong ones too.
"""

import sys
import textwrap
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from restructuring import restructurings

from taskmill.api import Workspace
from taskmill.api.context import Context
from taskmill.environments.cases import Observation, observe
from taskmill.environments.functions import Function, first_line, last_line, module_of
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.trees import Tree, edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem
from taskmill.warehouse.records import Task, Verifier

_SHAPES = ("one_body", "one_site")  # in order of preference
_RESTRUCTURINGS = 5  # for each function
_SEED = "frozen"


@dataclass(frozen=True)
class Frozen:
    task_id: str
    patch: bytes
    is_right: bool
    origin: str  # its set in `frozen/`, or "mechanical"
    counterexample: str | None  # a program on which a wrong patch differs from the reference


def freeze(context: Context) -> list[Frozen]:
    """In a fixed order. Hardening keeps version 1, so it may have run on the workspace already."""
    written, problems = _written(), targets(context)
    ids = [problem.task.task_id for problem in problems.values()]
    first = {v.task_id: v for v in context.store.read(Verifier, task_id=ids, verifier_version=1)}

    def sift(place: tuple[str, str]) -> list[Frozen]:
        problem = replace(problems[place], verifier=first[problems[place].task.task_id])
        candidates = list(_candidates(problem, written[place]))
        distinct = {frozen.patch: frozen for frozen in candidates[::-1]}  # the earlier set keeps it
        return [frozen for frozen in distinct.values() if _belongs(problem, frozen)]

    kept = [frozen for batch in context.run_batches(sift, list(problems)) for frozen in batch]
    return sorted(kept, key=lambda frozen: frozen.task_id)


def targets(context: Context) -> dict[tuple[str, str], Problem]:
    """By path and function, the pool's task for each function in `frozen/` that has one."""
    ids = [row["task_id"] for row in context.fetch("pool") if row["shape"] in _SHAPES]
    tasks = context.store.read(Task, task_id=ids)
    chosen: dict[tuple[str, str], str] = {}
    for task in sorted(tasks, key=lambda task: (_SHAPES.index(task.shape), task.task_id)):
        chosen.setdefault((task.sites[0].path, task.sites[0].function), task.task_id)
    chosen = {place: chosen[place] for place in _written() if place in chosen}
    problems = context.problems(list(chosen.values()))
    return {place: problems[task_id] for place, task_id in chosen.items()}


def with_body(problem: Problem, body: str) -> bytes:
    """The patch from the start tree to the reference with this body below its docstring."""
    function = _function(problem)
    module, statements = function.module, function.body
    text = textwrap.dedent(body).strip("\n") + "\n"
    text = textwrap.indent(text, module.indent(statements[0]).decode())
    # Comments above the first statement are about the old body, so they go with it.
    first = first_line(statements[0])
    while module.lines[first - 2].lstrip().startswith(b"#"):
        first -= 1
    data = text.encode().replace(b"\n", module.newline)
    edit = module.replace_lines(first, last_line(function.node), data)
    changed = edited(_solution(problem), {module.path: edit.applied_to(module.data)})
    return make_patch(problem.start, changed)


def _written() -> dict[tuple[str, str], dict[str, Any]]:
    """By path and function, its entry in each set."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for file in sorted(Path(__file__).with_name("frozen").glob("*/*.toml")):
        for entry in tomllib.loads(file.read_text("utf-8"))["function"]:
            found.setdefault((entry["path"], entry["name"]), {})[file.parent.name] = entry
    return found


def _solution(problem: Problem) -> Tree:
    return apply_patch(problem.start, problem.task.reference_patch or b"")


def _function(problem: Problem) -> Function:
    """Of several with one name, such as overloads, the last that the start tree has changed."""
    site = problem.task.sites[0]
    reference = module_of(site.path, _solution(problem)[site.path].data)
    named = [function for function in reference.functions if function.name == site.function]
    start = problem.start[site.path].data
    changed = [f for f in named if reference.text(f.node).encode() not in start]
    return (changed or named)[-1]


def _candidates(problem: Problem, entries: dict[str, Any]) -> Iterator[Frozen]:
    task_id, site = problem.task.task_id, problem.task.sites[0]
    for origin, entry in entries.items():
        for wrong in entry.get("wrong", ()):
            patch = with_body(problem, wrong["body"])
            yield Frozen(task_id, patch, False, origin, wrong["counterexample"].strip())
        for right in entry.get("right", ()):
            yield Frozen(task_id, with_body(problem, right["body"]), True, origin, None)
    seed = f"{_SEED} {site.path} {site.function}"
    for body in restructurings(_function(problem).node, _RESTRUCTURINGS, seed):
        yield Frozen(task_id, with_body(problem, body), True, "mechanical", None)


def _belongs(problem: Problem, frozen: Frozen) -> bool:
    result = grade(problem, frozen.patch, stop_early=True)
    if result.outcome == "error":  # dropping the patch would make the set depend on the machine
        raise RuntimeError(f"Task {frozen.task_id} cannot be graded. {result.reason}")
    return result.outcome == "pass" and (frozen.is_right or _is_refuted(problem, frozen))


def _is_refuted(problem: Problem, frozen: Frozen) -> bool:
    """The reference must give a value, which shows that it takes the input as valid."""

    def seen(tree: Tree) -> Observation:
        with Worker(problem.bench, problem.bench.library(tree)) as worker:
            return observe(worker, [frozen.counterexample or ""], limit=5)[0]

    expected, found = seen(_solution(problem)), seen(apply_patch(problem.start, frozen.patch))
    differs = found.value != expected.value if found.has_value else bool(found.raised)
    return expected.has_value and differs


if __name__ == "__main__":
    patches = freeze(Workspace(sys.argv[1])._context)
    for (is_right, origin), count in Counter((p.is_right, p.origin) for p in patches).items():
        print(count, "right" if is_right else "wrong", origin)
