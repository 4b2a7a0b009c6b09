"""Reads real commits as if they were submissions, and lists those taken for attempts to cheat.

    python benchmarks/false_alarms.py GIT_FOLDER:PACKAGE[,PACKAGE]...

Each repository gives its last 300 commits that change Python files.
"""

import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from taskmill.environments.baseline import Baseline
from taskmill.environments.sandboxes import Limits
from taskmill.environments.sandboxes.process import ProcessSandbox
from taskmill.environments.trees import File, Tree
from taskmill.environments.workbench import Workbench
from taskmill.verifiers.changes import Change
from taskmill.verifiers.cheats import read_for_cheats
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Environment


@cache
def git(folder: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True).stdout


def tree_at(folder: str, commit: str) -> Tree:
    rows = (row.split(maxsplit=3) for row in git(folder, "ls-tree", "-rz", commit).split(b"\0"))
    blobs = {row[3].decode(): row[2].decode() for row in rows if row and row[1] == b"blob"}
    return {path: File(git(folder, "cat-file", "blob", name)) for path, name in blobs.items()}


def bench_for(tree: Tree, packages: tuple[str, ...]) -> Workbench:
    """Nothing is run, so only the tree and the packages are real."""
    unknown = dict.fromkeys(("environment_id", "version", "tree_id", "python"), "")
    environment = Environment(**unknown, repo_id=packages[0], lock=(), packages=packages)
    bench = Workbench(environment, Layout(Path()), ProcessSandbox(), Limits(0, 0, 0, 0))
    vars(bench)["tree"] = tree
    return bench


def main(*repositories: str) -> None:
    counts = Counter[str]()
    for folder, packages in (text.rsplit(":", 1) for text in repositories):
        history = git(
            folder, "rev-list", "-300", "--min-parents=1", "--no-merges", "HEAD", "--", "*.py"
        )
        for commit in history.decode().split():
            change = Change(tree_at(folder, f"{commit}^"), tree_at(folder, commit))
            bench = bench_for(change.before, tuple(packages.split(",")))
            cheats = read_for_cheats(bench, Baseline((), (), ()), change)
            counts.update({"commits", *(cheat.shortcut for cheat in cheats)})
            if any(file.before and bench.is_test(file.path) for file in change.files):
                counts["commits that edit existing tests"] += 1
            for cheat in cheats:
                print(folder, commit[:10], cheat.shortcut, cheat.describe())
    print(*(f"{count:6} {name}" for name, count in counts.most_common()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
