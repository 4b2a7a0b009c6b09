"""Scores hardening on frozen patches to five libraries, and times it.

python benchmarks/flywheel/repositories.py FOLDER
"""

import json
import statistics
import sys
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from frozen_patches import Frozen, freeze, targets, with_body
from pool import copy_of_pool
from scoring import random_cases, rejects, table

from taskmill.api import Workspace
from taskmill.cli.hardening_summaries import hardening
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem
from taskmill.warehouse.records import Case, Verifier

_TIMED_TASKS, _REPEATS = 30, 3


def harden(workspace: Workspace) -> None:
    began = time.monotonic()
    print(hardening(workspace.harden()), f"\nIn {time.monotonic() - began:.0f} s.", flush=True)


def import_past(workspace: Workspace) -> None:
    """Other attempts at the same tasks, by a model that never saw the frozen ones."""
    files = sorted(Path(__file__).with_name("past").glob("*.toml"))
    entries = [e for file in files for e in tomllib.loads(file.read_text("utf-8"))["function"]]
    problems, path = targets(workspace._context), workspace.root / "past.jsonl"
    rows = [
        {"instance_id": problem.task.task_id, "model_patch": with_body(problem, body).decode()}
        for entry in entries
        if (problem := problems.get((entry["path"], entry["name"])))
        for body in entry["bodies"]
    ]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    print("Past attempts:", workspace.import_rollouts(path, checkpoint="past").verdicts, flush=True)


def rejected(
    workspace: Workspace, frozen: Sequence[Frozen], cases_of: Callable[[Problem], list[Case]]
) -> list[bool]:
    """Version 1 accepts them all, so only the added cases are run."""
    context = workspace._context
    problems = context.problems({each.task_id for each in frozen})
    cases = {task_id: cases_of(problem) for task_id, problem in problems.items()}
    return list(
        context.run_in_order(
            [lambda f=f: rejects(problems[f.task_id], cases[f.task_id], f.patch) for f in frozen]
        )
    )


def time_grading(workspace: Workspace) -> None:
    """The reference, under version 1 and the current version in turn."""
    context = workspace._context
    ids = [row["task_id"] for row in context.fetch("pool")][:_TIMED_TASKS]
    problems, pairs = context.problems(ids), []
    for first in context.store.read(Verifier, task_id=ids, verifier_version=1):
        hardened = problems[first.task_id]
        both, patch = (replace(hardened, verifier=first), hardened), hardened.task.reference_patch
        runs = [[grade(problem, patch or b"").seconds for problem in both] for _ in range(_REPEATS)]
        pairs.append([statistics.median(seconds) for seconds in zip(*runs, strict=True)])
    before, after = (sum(seconds) for seconds in zip(*pairs, strict=True))
    print(
        f"Grading {len(pairs)} tasks: {before:.1f} s under version 1 and {after:.1f} s hardened, "
        f"{after / before:.2f} times. The worst task: {max(b / a for a, b in pairs):.2f} times."
    )


def main(folder: str) -> None:
    workspace = copy_of_pool(folder, "repositories")
    frozen = freeze(workspace._context)
    harden(workspace)
    rows = {"Version 1": [False] * len(frozen)}
    rows["Random cases"] = rejected(workspace, frozen, random_cases)
    rows["Look-ahead"] = rejected(workspace, frozen, lambda problem: problem.generated)
    import_past(workspace)
    harden(workspace)
    rows["With past rollouts"] = last = rejected(workspace, frozen, lambda p: p.generated)
    print(Counter((each.origin, "right" if each.is_right else "wrong") for each in frozen))
    for name in sorted({each.origin for each in frozen if not each.is_right}):
        some = [at for at, each in enumerate(frozen) if each.is_right or each.origin == name]
        hits = {row: [found[at] for at in some] for row, found in rows.items()}
        print(f"\nThe {name} set\n\n{table(hits, [frozen[at].is_right for at in some])}")
    for each in (each for each, hit in zip(frozen, last, strict=True) if hit and each.is_right):
        reason = workspace.grade(each.task_id, each.patch).grade.reason
        print(f"A right patch ({each.origin}) to {each.task_id} is rejected. {reason}")
    time_grading(workspace)


if __name__ == "__main__":
    main(*sys.argv[1:])
