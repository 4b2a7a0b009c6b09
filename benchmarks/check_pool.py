"""Checks a workspace's pool with the full grader, apart from the run that made it.

    python benchmarks/check_pool.py WORKSPACE [TASKS]

Every reference must pass, and doing nothing must fail, on exactly the fail-to-pass tests.
"""

import sys
from collections import Counter

from sampling import open_pool

from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem


def check(problem: Problem) -> list[str]:
    task, empty = problem.task, grade(problem, check_machine=False)
    reference = grade(problem, task.reference_patch or b"", task.reference_text)
    same = not problem.verifier.pass_to_pass or set(empty.failed_tests) == set(
        problem.verifier.fail_to_pass
    )
    if (reference.outcome, empty.outcome, same) != ("pass", "fail", True):
        extra = set(empty.failed_tests) ^ set(problem.verifier.fail_to_pass)
        outcomes = f"reference {reference.outcome} ({reference.reason}), empty {empty.outcome}"
        print(f"{problem.task.task_id}: {outcomes}, odd tests {sorted(extra)[:3]}", file=sys.stderr)
    return [
        f"shape: {task.shape}",
        f"reference: {reference.outcome}",
        f"empty patch: {empty.outcome}",
        f"empty patch fails exactly fail_to_pass: {same}",
    ]


def main(root: str, size: str | None = None) -> int:
    context, pool = open_pool(root, int(size) if size else None, shapes=None)
    counts = Counter[str]()
    for lines in context.run_batches(check, pool):
        counts.update(lines)
    for line, count in sorted(counts.items()):
        print(f"{count:6} {line}")
    is_sound = counts["reference: pass"] == counts["empty patch: fail"] == len(pool)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
