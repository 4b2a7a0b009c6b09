"""Grows 1,000 tasks from eight libraries, triples them, and describes the pool after each step.

python benchmarks/triple.py NEW_WORKSPACE
"""

import sys
import time

from taskmill.api import Workspace
from taskmill.cli.summaries import growth
from taskmill.cli.terminal import show_progress
from taskmill.environments.catalogue import CATALOGUE

SHARES = """
with pool as (from tasks where status = 'admitted')
select
    count(*) as tasks,
    count(distinct repo_id) as repositories,
    (select max(n) from (select count(*) as n from pool group by repo_id)) as largest_source,
    count(*) filter (shape = 'one_site') as one_site,
    count(*) filter (reference_functions > 1) as several_functions,
    count(*) filter (reference_files > 1) as several_files,
    count(*) filter (split = 'held_out') as held_out
from pool
"""


def main(root: str) -> int:
    show_progress()
    workspace = Workspace(root)
    workspace.add(*CATALOGUE[:8])
    for request in ({"to": 1000}, {"factor": 3, "catalogue": True}):
        began = time.monotonic()
        result = workspace.grow(**request)
        print(growth(result), f"\nIn {time.monotonic() - began:.0f} s:")
        print(workspace.sql(SHARES).row(0, named=True), flush=True)
        if not result.reached:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
