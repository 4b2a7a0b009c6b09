"""Grows a pool from the whole catalogue, once its environments are built, and measures the disk.

python benchmarks/growth.py NEW_WORKSPACE [TASKS]
"""

import gc
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from taskmill.api import Workspace
from taskmill.cli.summaries import growth
from taskmill.cli.terminal import show_progress
from taskmill.environments.catalogue import CATALOGUE

DISTINCT = """
with pool as (from tasks where status = 'admitted')
select
    count(*) as tasks,
    count(distinct (repo_id, kind, reference_patch, statement)) as distinct_tasks,
    count(distinct repo_id) as repositories,
    (select max(n) from (select count(*) as n from pool group by repo_id)) as largest_source
from pool
"""


def megabytes(*paths: Path) -> float:
    """On disk, with a file that has several names counted once."""
    listing = subprocess.check_output(["du", "-sck", *paths], text=True)
    return int(listing.splitlines()[-1].split()[0]) / 1024


def main(root: str, size: str = "5000") -> int:
    show_progress()
    gc.set_threshold(50_000)  # as the command line does
    workspace, folder, began = Workspace(root), Path(root), time.monotonic()
    if failed := workspace.add(*CATALOGUE).failed:
        sys.exit(str(failed))
    if workspace.sql("select count(*) from tasks").item():
        sys.exit("The workspace has tasks already.")
    print(f"Building took {time.monotonic() - began:.0f} s.")
    workspace.compact()
    rows, count = megabytes(folder / "generations"), len(CATALOGUE)
    trees = [megabytes(path) for path in (folder / "environments").iterdir()]
    print(f"MB for an environment: rows {rows / count:.2f}, files {statistics.mean(trees):.1f}")
    for cache in sorted((folder / "cache").iterdir()):
        print(f"  cache/{cache.name} {megabytes(cache) / count:.1f}")

    before, began = os.times(), time.monotonic()
    result = workspace.grow(to=int(size))
    took, after = time.monotonic() - began, os.times()
    own = sum(after[:2]) - sum(before[:2])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(growth(result), counts := workspace.sql(DISTINCT).row(0, named=True), sep="\n")
    print(f"Growing took {took:.0f} s. This process used {own:.0f} s of a core and {peak:.0f} MB.")
    workspace.compact()
    added = megabytes(folder / "generations") - rows
    print(f"kB for a task, with the rejections: {1024 * added / result.after:.1f}")
    return 0 if counts["distinct_tasks"] >= int(size) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
