"""The service's throughput against direct grading: python benchmarks/service.py WORKSPACE.

Both grade the same distinct patches with the same number of workers, in turns of a quarter each.
Direct grading has its tasks in memory and stores nothing. The workspace gains the episodes.
"""

import argparse
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from sampling import near_miss, open_pool, solution

from taskmill.adapters import Client, Score
from taskmill.api import Workspace
from taskmill.environments.git import apply_patch, make_patch
from taskmill.environments.trees import edited
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem

TASKMILL = Path(sys.executable).with_name("taskmill")
TURNS = 4


def patches(problems: list[Problem], count: int) -> list[tuple[Problem, bytes]]:
    """References and near misses by halves, each with a comment of its own."""
    trees = [(p, t) for p in problems for t in (solution(p), apply_patch(p.start, near_miss(p)))]
    found = []
    for number, (problem, tree) in enumerate(islice(cycle(trees), count)):
        path = problem.task.sites[0].path
        marked = edited(tree, {path: tree[path].data + b"\n# %d\n" % number})
        found.append((problem, make_patch(problem.start, marked)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("--patches", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=32)
    given, run = parser.parse_args(), f"benchmark-{uuid.uuid4().hex[:8]}"
    context, problems = open_pool(given.workspace)
    work, seconds = patches(problems, given.patches), Counter[str]()
    command = [TASKMILL, "serve", "-w", given.workspace, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        client = Client(service.stdout.readline().split()[-1])

        def direct(each: tuple[Problem, bytes]) -> str:
            return grade(*each, stop_early=True).outcome

        def served(each: tuple[Problem, bytes]) -> Score:
            return client.grade(each[0].task.task_id, each[1], run=run)

        ways = [(direct, context.settings.worker_count), (served, given.clients)]
        results, size = {direct: [], served: []}, -(-len(work) // TURNS)
        try:
            for turn in range(TURNS):
                for way, threads in ways[:: -1 if turn % 2 else 1]:
                    began = time.monotonic()
                    with ThreadPoolExecutor(threads) as pool:
                        results[way] += pool.map(way, work[turn * size :][:size])
                    seconds[way.__name__] += time.monotonic() - began
        finally:
            service.kill()  # whatever was answered must be stored already
    query = f"select rollout_id, outcome from given_rewards where run = '{run}'"
    stored, scores = Workspace(given.workspace).sql(query).rows(), results[served]
    answered = [(score.rollout_id, score.outcome) for score in scores]
    alike = sum(a == b.outcome for a, b in zip(results[direct], scores, strict=True))
    print(f"{len(work)} patches for {len(problems)} tasks: {dict(Counter(results[direct]))}")
    for name, spent in seconds.items():
        print(f"{name}: {spent:.0f} s, {len(work) / spent:.2f} patches a second")
    print(f"The service reaches {seconds['direct'] / seconds['served']:.0%} of direct grading.")
    print(
        f"Lost: {len(set(answered) - set(stored))}. Stored: {len(stored)}. Same verdict: {alike}."
    )


if __name__ == "__main__":
    main()
