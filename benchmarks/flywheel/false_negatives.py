"""Plants over-strict tests, and counts those that hardening mends. The tests are synthetic.

python benchmarks/flywheel/false_negatives.py FOLDER first|second
"""

import itertools
import json
import sys
from dataclasses import replace
from functools import partial

from planted_tests import Plant, plants
from pool import copy_of_pool
from scoring import share

from taskmill.api import Settings, Workspace
from taskmill.api.lineage import promotions
from taskmill.cli.hardening_summaries import hardening
from taskmill.environments.cases import failures
from taskmill.environments.functions import Edit, Function
from taskmill.environments.git import make_patch
from taskmill.environments.mutations import mutations
from taskmill.environments.trees import edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.places import functions_at
from taskmill.verifiers.flywheel.versions import child_of
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem

_COPIES = 8  # of the right solution to a flaky test, so that some of them fail it
_RUNS = 10  # that it must pass in a row
_WRONG = 5


def planted(problem: Problem, plant: Plant) -> Problem:
    child = child_of(problem, 2, None)
    verifier = replace(child.verifier, test_patch=plant.test_patch, reason="An over-strict test.")
    return replace(child, verifier=verifier)


def right_patches(problem: Problem, plant: Plant) -> list[bytes]:
    """The copies differ in a comment, since equal patches are graded once."""
    tree, path = problem.library_with(plant.right_patch), problem.task.sites[0].path
    files = ({path: tree[path].data + b"# %d\n" % number} for number in range(_COPIES))
    copies = [make_patch(problem.start_library, edited(tree, f)) for f in files]
    return copies if plant.form == "flaky" else [plant.right_patch]


def wrong_patches(problem: Problem) -> list[bytes]:
    """The empty one, and slips in the reference that version 1 rejects without any hang."""
    start, functions = (
        problem.start_library,
        functions_at(problem.reference, problem.task.sites),
    )
    edits = [(f, m.edit) for f in functions for m in mutations(f) if f.parse_after(m.edit)]
    cases = [problem.baseline.case[case_id] for case_id in problem.verifier.failing_case_ids]

    def patch_if_wrong(function: Function, edit: Edit) -> bytes | None:
        files = {function.module.path: edit.applied_to(function.module.data)}
        with Worker(problem.bench, problem.reference) as worker:
            if any(seen.ended for seen in failures(worker, cases, files, limit=1).values()):
                return None
        patch = make_patch(start, edited(problem.reference, files))
        return patch if grade(problem, patch, stop_early=True).outcome == "fail" else None

    found = itertools.starmap(patch_if_wrong, edits[:: 1 + len(edits) // (2 * _WRONG)])
    return [b"", *itertools.islice(filter(None, found), _WRONG)]


def is_mended(problem: Problem, plant: Plant) -> bool:
    runs = _RUNS if plant.form == "flaky" else 1
    results = (grade(problem, plant.right_patch, check_machine=False) for _ in range(runs))
    return all(result.outcome == "pass" for result in results)


def main(folder: str, planted_set: str) -> None:
    # Without the look-ahead, so that no added case can hide a hole that the mending left.
    settings = Settings.model_validate({"harden": {"look_ahead": False}})
    workspace = Workspace(copy_of_pool(folder, f"planted_{planted_set}").root, settings)
    context, path = workspace._context, workspace.root / "rollouts.jsonl"
    every = plants(context, planted_set)
    first = context.problems([plant.task_id for plant in every])
    wrong = dict(
        zip(
            first,
            context.run_in_order([partial(wrong_patches, p) for p in first.values()]),
            strict=True,
        )
    )
    verifiers = [planted(first[plant.task_id], plant).verifier for plant in every]
    context.store.append([*verifiers, *promotions(context, verifiers)])
    rows = [
        {"instance_id": plant.task_id, "model_patch": patch.decode()}
        for plant in every
        for patch in right_patches(first[plant.task_id], plant)
    ]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    print("Right solutions:", workspace.import_rollouts(path, checkpoint="right").verdicts)
    print(hardening(workspace.harden()), flush=True)

    now = context.problems(first.keys())
    mended = list(context.run_in_order([partial(is_mended, now[p.task_id], p) for p in every]))
    print(f"Mended: {share(mended)}")
    for form in sorted({plant.form for plant in every}):
        print(
            f"  {form}: {share([m for m, p in zip(mended, every, strict=True) if p.form == form])}"
        )
    tries = [partial(grade, now[name], p, stop_early=True) for name in now for p in wrong[name]]
    print(f"Wrong patches that get in: {share([g.verified for g in context.run_in_order(tries)])}")
    query = "select action, count(distinct task_id) from verifier_changes group by all order by all"
    print("Tasks by change:", dict(workspace.sql(query).rows()))


if __name__ == "__main__":
    main(*sys.argv[1:])
