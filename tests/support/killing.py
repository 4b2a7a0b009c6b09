"""Compacts workspaces, or purges the repository that its argument names, and is killed midway.

Given several arguments, it runs that command.
A step is a change to the names in a folder. Each line of input, `ROOT STEP`, gets a process,
and its exit status is printed. All are forked from this one, which spares them the imports.
"""

import os
import signal
import sys
from itertools import count
from pathlib import Path

from taskmill.api import Workspace
from taskmill.cli.commands import app
from taskmill.warehouse import database


def work(root, fatal, repo=None, *more):
    steps = count(1)

    def watch(event, arguments):
        # Most links and removals are alike, one for each table, so only one table's count.
        is_sample = event in ("os.link", "os.remove", "os.rmdir") and "overlays" in str(arguments)
        if (event == "os.rename" or is_sample) and next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    database._GRACE_SECONDS = 0
    workspace = Workspace(Path(root))
    sys.addaudithook(watch)
    if more:
        app([repo, *more, "-w", root], standalone_mode=False)
    elif repo:
        workspace.purge(repo, yes=True)
    else:
        workspace.compact()


if __name__ == "__main__":
    for line in sys.stdin:
        root, fatal = line.rsplit(maxsplit=1)
        if not (child := os.fork()):
            sys.stdout = sys.stderr
            work(root, int(fatal), *sys.argv[1:])
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
