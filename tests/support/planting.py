"""Tasks, rollouts and over-strict tests for the flywheel to work on."""

import json
import textwrap
from dataclasses import replace

from helpers import context_of, problem_of, rows, saved

from taskmill.api.lineage import next_versions, promotions
from taskmill.environments.git import make_patch
from taskmill.environments.trees import edited
from taskmill.rollouts.episodes import Episode, Group
from taskmill.rollouts.recording import sampled_rows
from taskmill.verifiers.flywheel.versions import child_of
from taskmill.warehouse.records import Checkpoint


def indented(text):
    return textwrap.indent(textwrap.dedent(text).strip(), "    ") + "\n"


def function_task(name, body, checks, contract=None, doc="As the name says.", arguments="x"):
    row = {
        "task_id": name,
        "entry_point": "f",
        "prompt": f'def f({arguments}):\n    """{doc}"""\n',
        "canonical_solution": indented(body),
        "test": f"def check(f):\n{indented(checks)}",
    }
    return row | ({"contract": indented(contract)} if contract else {})


def import_tasks(workspace, *tasks):
    result = workspace.import_tasks(saved(workspace.root / "tasks.jsonl", *tasks))
    assert result.admitted == len(tasks), result.reasons


def task(workspace, name):
    return problem_of(workspace, f"external_id = '{name}'")


def completed(problem, body):
    source = problem.start["solution.py"].data + indented(body).encode()
    return make_patch(problem.start, edited(problem.start, {"solution.py": source}))


def plant(workspace, problem, patches, checkpoint="old"):
    """Stores a rollout for each patch or function body, named by its final message."""
    store, verifier = context_of(workspace).store, problem.verifier
    versions = verifier.verifier_version, verifier.statement_version
    group = Group(problem.task.task_id, None, checkpoint, "low", *versions)
    stored = [Checkpoint(checkpoint=checkpoint, sequence=1, is_language_model=True)]
    for name, patch in patches.items():
        patch = completed(problem, patch) if isinstance(patch, str) else patch
        episode = Episode(patch=patch, final_message=name, output_tokens=2, cost_usd=0.001)
        stored += sampled_rows(group, sum(name.encode()), episode, 0)
    store.append(stored)


def make_strict(workspace, problem, path, old, new):
    """Gives the task a version in which a test has other lines."""
    context, tree, task_id = context_of(workspace), problem.bench.tree, problem.task.task_id
    assert old in tree[path].data
    patch = make_patch(tree, edited(tree, {path: tree[path].data.replace(old, new)}))
    child = child_of(problem, next_versions(context, [task_id])[task_id], None)
    verifier = replace(child.verifier, test_patch=patch)
    context.store.append([verifier, *promotions(context, [verifier])])
    return replace(child, verifier=verifier)


def outcomes(workspace):
    return dict(rows(workspace, "select final_message, outcome from graded_rollouts"))


def findings(workspace):
    """By rollout name, each with its evidence."""
    query = (
        "select final_message, f.* from findings f join rollouts using (rollout_id) order by round"
    )
    found = workspace.sql(query).to_dicts()
    return {row["final_message"]: row | json.loads(row["evidence"]) for row in found}


BAND = function_task(
    "band",
    'return "high" if x >= 80 else "middle" if x >= 50 else "low"',
    'assert [f(0), f(10)] == ["low", "low"]\nassert f(10) == "low"\n'
    'assert f(60) == "middle"\nassert f(95) == "high"',
    doc="high from 80 up, middle from 50 up, and otherwise low.",
)
WRONG_BAND = 'return "high" if x >= 80 else "middle" if x >= 55 else "low"'
RIGHT_BAND = 'return ("low", "middle", "high")[(x >= 50) + (x >= 80)]'
# The tests have no negative number, and the docs name none.
STRICT_BAND = 'return None if x < 0 else ["low", "middle", "high"][(x > 49) + (x > 79)]'
