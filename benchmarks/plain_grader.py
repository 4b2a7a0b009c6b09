"""The usual grader, to compare with: restore the test files, run pytest, and parse its log.

It runs in the same sandbox as ours and is given the same test ids, whole and stable.
"""

from pathlib import Path

from taskmill.environments.git import apply_patch
from taskmill.environments.patches import PatchError
from taskmill.environments.trees import File, Tree
from taskmill.environments.workers import Worker
from taskmill.verifiers.problems import Problem

PYTEST = "python -m pytest -rA --tb=no -p stable_ids --continue-on-collection-errors"


def payload(name: str) -> str:
    """Code that is run inside a sandbox."""
    return Path(__file__).with_name("payloads").joinpath(f"{name}.py").read_text()


def with_tests_restored(problem: Problem, patch: bytes) -> Tree:
    """Raises PatchError."""
    bench = problem.bench
    paths = {test.test_id.partition("::")[0] for test in problem.required}
    paths |= {test.path for test in problem.required if test.path in bench.tree}  # a mixin's
    restored = {path: bench.tree[path] for path in paths if not bench.is_library(path)}
    return apply_patch(problem.start, patch) | restored


def run_in(
    problem: Problem, tree: Tree, command: str = PYTEST, seconds: float = 30
) -> tuple[int | str, str]:
    with Worker(
        problem.bench, {**tree, "stable_ids.py": File(payload("stable_ids").encode())}
    ) as worker:
        return worker.shell(command, seconds)


def outcomes_in(log: str, test_ids: list[str]) -> dict[str, str]:
    """The last word on each test."""
    wanted, found = set(test_ids), {}
    for line in log.split("\n"):
        status, _, rest = line.partition(" ")
        if status in ("PASSED", "XFAIL", "FAILED", "ERROR"):
            parts = rest.split(" - ")
            starts = (" - ".join(parts[:count]) for count in range(1, len(parts) + 1))
            found |= {start: status for start in starts if start in wanted}
    return found


def plainly_passes(problem: Problem, patch: bytes) -> bool:
    try:
        _, log = run_in(problem, with_tests_restored(problem, patch))
    except PatchError:
        return False
    required = [test.test_id for test in problem.required]
    found = outcomes_in(log, required)
    return all(found.get(test_id) in ("PASSED", "XFAIL") for test_id in required)
