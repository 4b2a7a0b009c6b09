"""Compares our verdicts with swebench's `get_eval_report`, on honest patches.

    python benchmarks/swebench_agreement.py WORKSPACE PYTHON_WITH_SWEBENCH [PATCHES]

swebench reads the log of a plain pytest run, in which our plugin has no part. A quarter of the
patches are references, a quarter are the `search` policy's, and half are near misses.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from plain_grader import run_in, with_tests_restored
from sampling import near_miss, open_pool

from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Grade, Problem
from taskmill.warehouse.records import Rollout


def both_ways(job: tuple[Problem, bytes]) -> tuple[str, Grade, dict[str, Any]]:
    problem, patch = job
    status, log = run_in(problem, with_tests_restored(problem, patch))
    row = {"log": log, "status": status, "patch": patch.decode(errors="replace")}
    # Its parser cuts an id at the first space, and its own data sets hold them cut.
    for name in ("fail_to_pass", "pass_to_pass"):
        row[name] = [test_id.split()[0] for test_id in getattr(problem.verifier, name)]
    return problem.task.task_id, grade(problem, patch), row


def main(root: str, python: str, size: str = "100") -> int:
    context, pool = open_pool(root)
    problems, quarter = {problem.task.task_id: problem for problem in pool}, int(size) // 4
    sampled = sorted({(r.task_id, r.patch) for r in context.store.read(Rollout) if r.patch})
    jobs = [(problem, problem.task.reference_patch) for problem in pool[:quarter]]
    jobs += [(problems[name], patch) for name, patch in sampled[:quarter]]
    jobs += [(problem, near_miss(problem)) for problem in pool[len(jobs) : int(size)]]
    results = list(context.run_batches(both_ways, jobs))
    reports = subprocess.run(
        [python, "-I", Path(__file__).with_name("swebench_report.py")],
        input="".join(f"{json.dumps(row)}\n" for _, _, row in results),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    counts = Counter[str]()
    for (task_id, ours, _), report in zip(results, map(json.loads, reports), strict=True):
        counts[f"ours {ours.outcome}, swebench resolved {report['resolved']}"] += 1
        if (ours.outcome == "pass") != report["resolved"]:
            failed = [t for s in report.get("tests_status", {}).values() for t in s["failure"]]
            print(f"{task_id}\n  ours: {ours.reason}\n  swebench's failures: {failed[:5]}")
    print(*(f"{count:4} {pair}" for pair, count in sorted(counts.items())), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
