"""Tasks and honest patches for the benchmarks, drawn in the same way every time."""

import itertools
import random

from taskmill.api import Workspace
from taskmill.api.context import Context
from taskmill.environments.functions import module_of
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.mutations import mutations
from taskmill.environments.trees import Tree, edited
from taskmill.verifiers.problems import Problem


def open_pool(
    root: str, size: int | None = None, shapes: tuple[str, ...] | None = ("one_site", "one_body")
) -> tuple[Context, list[Problem]]:
    """The sources in turn, each by task id. By default, the tasks that change one function."""
    context = Workspace(root)._context
    by_source: dict[str, list[str]] = {}
    for row in sorted(context.fetch("pool"), key=lambda row: (row["source"], row["task_id"])):
        if row["environment_id"] and (shapes is None or row["shape"] in shapes):
            by_source.setdefault(row["source"], []).append(row["task_id"])
    ids = [name for turn in itertools.zip_longest(*by_source.values()) for name in turn if name]
    problems = context.problems(ids[:size])
    return context, [problems[name] for name in ids[:size]]


def solution(problem: Problem) -> Tree:
    return apply_patch(problem.start, problem.task.reference_patch)


def near_miss(problem: Problem) -> bytes:
    """The fix with one other small edit in its function. Most are wrong, and some are right."""
    tree, path = solution(problem), problem.task.sites[0].path
    functions = module_of(path, tree[path].data).functions
    edits = [
        mutation.edit
        for function in functions
        if function.name == problem.task.sites[0].function
        for mutation in mutations(function)
        if function.parse_after(mutation.edit)
    ]
    random.Random(problem.task.task_id).shuffle(edits)
    trees = (edited(tree, {path: edit.applied_to(tree[path].data)}) for edit in edits)
    return make_patch(problem.start, next((t for t in trees if t != problem.start), problem.start))
