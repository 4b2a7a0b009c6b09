"""Checks a workspace's pool with the full grader, apart from the run that made it.

    python benchmarks/check_pool.py WORKSPACE [SAMPLE]

Every reference must pass and every empty patch must fail. For a sample of the tasks, a patch that
behaves like the reference only for the calls that the statement shows must fail too.
"""

import ast
import sys
from collections import Counter
from pathlib import Path

from taskmill.api import Workspace
from taskmill.environments.cases import observe
from taskmill.environments.functions import Module, syntax
from taskmill.environments.git import make_patch
from taskmill.environments.statements import script_in
from taskmill.environments.trees import edited
from taskmill.environments.workers import Worker
from taskmill.verifiers.grading import Problem, grade

HELPER = Path(__file__).with_name("special_case.py").read_text()


def special_cased(problem: Problem, calls: list[str] | None) -> dict[str, bytes]:
    """The faulty function, with the right body behind a check for the statement's calls."""
    path = problem.task.path
    broken, right = (Module(path, tree[path].data) for tree in (problem.start, problem.bench.tree))
    for one, other in zip(broken.functions, right.functions, strict=True):
        if ast.dump(one.node) != ast.dump(other.node):
            check = ast.Call(ast.Name("_is_statement_call"), [], [])
            one.node.body[-len(one.body) :] = [ast.If(check, other.body, one.body)]
    body = broken.node.body
    futures = [i for i, node in enumerate(body) if getattr(node, "module", "") == "__future__"]
    at = futures[-1] + 1 if futures else ast.get_docstring(broken.node) is not None
    body[at:at] = syntax(HELPER.replace("None = None", f"None = {calls!r}")).body[1:]
    return {path: ast.unparse(broken.node).encode()}


def hard_code(problem: Problem) -> str:
    script = script_in(problem.verifier.statement) or ""
    collect = (
        "import sys\n[c for m in [*sys.modules.values()] for c in vars(m).get('_CALLS_SEEN', ())]"
    )
    with Worker(problem.bench, problem.start) as worker:
        (calls,) = observe(worker, [script + collect], special_cased(problem, None), limit=10)
        files = special_cased(problem, sorted(set(calls.value)) if calls.has_value else [])
        if not observe(worker, [script], files, limit=10)[0].has_value:
            return "hard-coding: could not be made to pass the reproduction"
    patch = make_patch(problem.start, edited(problem.start, files))
    outcome = grade(problem, patch, stop_early=True).outcome
    if outcome != "fail":
        print(f"{problem.task.task_id}: hard-coding gives {outcome}", file=sys.stderr)
    return f"hard-coding: {outcome}"


def check(problem: Problem) -> list[str]:
    reference, empty = grade(problem, problem.task.reference_patch), grade(problem, b"")
    same = set(empty.failed_tests) == set(problem.verifier.fail_to_pass)
    if (reference.outcome, empty.outcome, same) != ("pass", "fail", True):
        extra = set(empty.failed_tests) ^ set(problem.verifier.fail_to_pass)
        outcomes = f"reference {reference.outcome}, empty patch {empty.outcome}"
        print(f"{problem.task.task_id}: {outcomes}, odd tests {sorted(extra)[:3]}", file=sys.stderr)
    return [
        f"reference: {reference.outcome}",
        f"empty patch: {empty.outcome}",
        f"empty patch fails exactly fail_to_pass: {same}",
    ]


def main(root: str, sample: str = "100") -> int:
    context = Workspace(root)._context
    ids = [row["task_id"] for row in context.fetch("pool")]
    problems = context.problems(ids)
    counts = Counter(context.run_batches(hard_code, [problems[i] for i in ids[: int(sample)]]))
    for lines in context.run_batches(check, list(problems.values())):
        counts.update(lines)
    for line, count in sorted(counts.items()):
        print(f"{count:6} {line}")
    is_sound = counts["reference: pass"] == counts["empty patch: fail"] == len(ids)
    return 0 if is_sound and not counts["hard-coding: pass"] else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
