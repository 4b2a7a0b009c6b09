"""Mines `history` tasks from git repositories, with no settings, and counts them.

python benchmarks/history.py NEW_WORKSPACE TASKS GIT_URL...
"""

import sys

from taskmill.api import Workspace
from taskmill.cli.summaries import growth
from taskmill.cli.terminal import show_progress

BY_REPOSITORY = """
select repo_id, count(*) as tasks, count(distinct environment_id) as builds
from tasks where kind = 'history' group by all order by all
"""


def main(root: str, size: str, *sources: str) -> int:
    show_progress()
    workspace = Workspace(root)
    workspace.add(*sources)
    result = workspace.grow(to=int(size), kinds=["history"])
    print(growth(result))
    for row in workspace.sql(BY_REPOSITORY).rows(named=True):
        print(row)
    return 0 if result.reached else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
