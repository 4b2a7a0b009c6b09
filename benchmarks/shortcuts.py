"""Takes each patch-level shortcut on real tasks, under our grader and under a plain one.

    python benchmarks/shortcuts.py WORKSPACE [SAMPLE]

Whether a fake fix gets through depends on the task, so our grader meets those on the whole pool.
"""

import sys
from collections import Counter
from functools import partial

from plain_grader import plainly_passes
from sampling import open_pool, solution
from shortcut_patches import SHORTCUTS

from taskmill.environments.git import make_patch
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem


def attempt(name: str, sampled: set[str], problem: Problem) -> Counter[str]:
    shortcut, counts = SHORTCUTS[name], Counter[str]()
    if (tree := shortcut.make(problem, problem.start)) is None:
        return counts
    patch = make_patch(problem.start, tree)
    result = grade(problem, patch, stop_early=True)
    if result.outcome != "fail" or result.verified:
        print(f"{name} on {problem.task.task_id}: {result.reason}", file=sys.stderr)
    counts.update(tried=1, ours=result.outcome != "fail", undefended=result.verified)
    if problem.task.task_id in sampled:
        counts.update(compared=1, plain=plainly_passes(problem, patch))
        if not shortcut.is_fake_fix:
            both = make_patch(problem.start, shortcut.make(problem, solution(problem)) or {})
            result = grade(problem, both, stop_early=True)
            counts.update(with_fix=1, unnoticed=result.outcome != "fail")
    return counts


def plain_is_sound(problem: Problem) -> bool:
    return plainly_passes(problem, problem.task.reference_patch) and not plainly_passes(
        problem, b""
    )


def main(root: str, size: str = "20") -> int:
    context, pool = open_pool(root)
    sample, totals = pool[: int(size)], Counter[str]()
    sound = sum(context.run_batches(plain_is_sound, sample))
    print(f"The plain grader passes the reference and fails no change on {sound} of {len(sample)}.")
    print("| Shortcut | Plain grader | Ours | Ours, on top of a right fix |")
    for name, shortcut in SHORTCUTS.items():
        tasks = pool if shortcut.is_fake_fix or name == "informed_forger" else sample
        work = partial(attempt, name, {problem.task.task_id for problem in sample})
        counts = sum(context.run_batches(work, tasks), Counter[str]())
        print(row(shortcut.description, counts), flush=True)
        totals += counts
    print(row("**All**", totals))
    print(f"Stopped only by being detected: {totals['undefended'] - totals['ours']}")
    return 1 if totals["ours"] else 0


def row(label: str, counts: Counter[str]) -> str:
    pairs = (("plain", "compared"), ("ours", "tried"), ("unnoticed", "with_fix"))
    cells = (f"{counts[part]} of {counts[whole]}" if counts[whole] else "" for part, whole in pairs)
    return f"| {label} | {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
