"""Times the grading of one rollout under bubblewrap, beside a bare run of the same tests.

python benchmarks/grading.py WORKSPACE [TASKS_FROM_EACH_SOURCE]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

from sampling import open_pool

from taskmill.environments.trees import read_tree, write_tree
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem

FACTOR, ALLOWANCE = 1.2, 0.15


def bare(problem: Problem, folder: Path) -> float:
    """pytest with no sandbox, in a checkout that is ready, with the bytecode of earlier runs."""
    bench = problem.bench
    options = [o for o in bench.environment.test_options if not o.startswith("--taskmill")]
    variables = bench.plan(bench.tree).variables(str(bench.runtime), str(folder))
    del variables["PYTHONDONTWRITEBYTECODE"]
    command = [bench.runtime / "bin/python", "-m", "pytest", "--verbosity=-1", *options]
    command += ["--continue-on-collection-errors"]
    # Coverage, which some projects turn on, would only slow it down.
    command += ["--no-cov"] * any("pytest-cov" in line for line in bench.environment.lock)
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder / "repo", env=variables, capture_output=True)
    if b" passed" not in done.stdout:
        sys.exit(done.stdout.decode()[-1000:])
    return time.monotonic() - began


def graded(problem: Problem) -> float:
    result = grade(problem, problem.task.reference_patch or b"")
    if result.outcome != "pass":
        sys.exit(f"{problem.task.task_id}: {result.reason}")
    return result.seconds


def main(root: str, count: str = "7") -> int:
    context, pool = open_pool(root, shapes=("one_site", "multi_site", "one_body", "feature"))
    if context.sandbox.name != "bwrap":
        sys.exit("This needs bubblewrap.")
    print("| Library | Tests | Cases | Bare run | Allowed | Grading |\n|---|--:|--:|--:|--:|--:|")
    missed = 0
    for name, some in groupby(sorted(pool, key=_repository), _repository):
        problems = list(some)[: int(count)]
        first, bench = problems[0], problems[0].bench
        with tempfile.TemporaryDirectory() as folder:
            write_tree(bench.tree, Path(folder, "repo"))
            write_tree(read_tree(bench.folder / "site"), Path(folder, "site"))
            for empty in ("home", "tmp"):
                os.mkdir(Path(folder, empty))
            bare(first, Path(folder))
            pairs = [(bare(problem, Path(folder)), graded(problem)) for problem in problems]
        plain, ours = map(statistics.median, zip(*pairs, strict=True))
        missed += ours > (allowed := FACTOR * plain + ALLOWANCE)
        sizes = f"{len(first.required):,} | {len(first.verifier.case_ids):,}"
        print(f"| {name} | {sizes} | {plain:.2f} | {allowed:.2f} | {ours:.2f} |", flush=True)
    return 1 if missed else 0


def _repository(problem: Problem) -> str:
    return problem.task.repo_id


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
