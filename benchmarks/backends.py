"""Grades the same patches in every back end, and the reference again and again.

    python benchmarks/backends.py WORKSPACE [TASKS]

The workspace's settings name the base image for Docker.
"""

import statistics
import sys
from collections import Counter
from dataclasses import replace

from sampling import near_miss, open_pool

from taskmill.environments.sandboxes import backends
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Grade, Problem

REPEATS = 5


def graded(job: tuple[Problem, str, bytes]) -> tuple[tuple[str, str], Grade]:
    problem, label, patch = job
    return (problem.task.task_id, label), grade(problem, patch)


def verdict(result: Grade) -> tuple[object, ...]:
    return result.outcome, result.failed_tests, result.failed_cases


def main(root: str, size: str = "200") -> int:
    context, pool = open_pool(root, int(size))
    patches = [(p, "reference", p.task.reference_patch) for p in pool]
    # Under the process back end, nothing may run an edit to code that touches the system.
    touching = {(f.path, f.name) for p in pool for f in p.baseline.functions if f.touches_system}
    for problem in pool:
        is_safe = (problem.task.sites[0].path, problem.task.sites[0].function) not in touching
        patches.append((problem, "near miss", near_miss(problem) if is_safe else b""))
    results: dict[str, dict[tuple[str, str], Grade]] = {}
    for name, sandbox in backends(context.settings.sandbox.docker_image).items():
        if problem := sandbox.problem():
            sys.exit(f"{name}: {problem}")
        benches = {p.task.environment_id: replace(p.bench, sandbox=sandbox) for p in pool}
        jobs = [(replace(p, bench=benches[p.task.environment_id]), *rest) for p, *rest in patches]
        found = results[name] = dict(context.run_batches(graded, jobs))
        outcomes = Counter(f"{label} {result.outcome}" for (_, label), result in found.items())
        seconds = statistics.median(r.seconds for k, r in found.items() if k[1] == "reference")
        print(f"{name}: {dict(sorted(outcomes.items()))}, median {seconds:.2f} s", flush=True)

    first, *others = results.values()
    odd = [key for key in first if any(verdict(first[key]) != verdict(o[key]) for o in others)]
    for key in odd:
        print(key, *(f"\n  {name}: {found[key].reason}" for name, found in results.items()))
    split = sum(len({found[key].outcome for found in results.values()}) > 1 for key in odd)
    print(f"Of {len(first)} patches, {split} differ in outcome, and {len(odd)} in what failed.")

    again = list(context.run_batches(graded, patches[: len(pool)] * (REPEATS - 1)))
    again += [(key, result) for key, result in first.items() if key[1] == "reference"]
    flips = [(key, result.reason) for key, result in again if result.outcome != "pass"]
    print(
        f"The reference, {REPEATS} times a task: {len(flips)} of {len(again)} do not pass", *flips
    )
    return 1 if split or flips else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
