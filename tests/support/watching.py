"""A second process that queries a workspace without pause, in every way that a user can.

`watching.py ROOT QUERY` prints `ready`, and then one JSON line for each query until its input ends.
"""

import contextlib
import io
import json
import select
import subprocess
import sys
import threading
import time
from pathlib import Path

import duckdb

WAYS = ("command line", "Workspace.sql", "held connection", "held file", "reopened file")


class Watcher:
    """Each of `seen` has the way, the times `began` and `ended`, and a `row` or an `error`."""

    def __init__(self, root, query):
        self.seen = []
        command = [sys.executable, __file__, root, query]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._listener = threading.Thread(target=self._listen)

    def __enter__(self):
        assert self._process.stdout.readline() == b"ready\n"
        self._listener.start()
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._listener.join()
        self._process.stdout.close()
        assert self._process.wait() == 0

    def _listen(self):
        for line in self._process.stdout:
            self.seen.append(json.loads(line))

    def by_way(self):
        return {way: [one for one in self.seen if one["way"] == way] for way in WAYS}


def _ways(root, query):
    from taskmill.api import Workspace
    from taskmill.cli.commands import app

    def command_line():
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
            app(["sql", "-w", str(root), "--json", query], standalone_mode=False)
        out.seek(0)
        return list(json.load(out)[0].values())

    def opened():
        return duckdb.connect(root / "warehouse.duckdb", read_only=True)

    def reopened():
        with opened() as connection:
            return connection.execute(query).fetchone()

    workspace = Workspace(root)
    held, file = workspace.connect(), opened()
    asks = (
        command_line,
        lambda: workspace.sql(query).row(0),
        lambda: held.execute(query).fetchone(),
        lambda: file.execute(query).fetchone(),
        reopened,
    )
    return dict(zip(WAYS, asks, strict=True))


def _watch(ways):
    """The last round begins after the input has ended."""
    print("ready", flush=True)
    is_last = False
    while not is_last:
        is_last = bool(select.select([sys.stdin], [], [], 0)[0])
        for way, ask in ways.items():
            seen = {"way": way, "began": time.time()}
            try:
                seen["row"] = ask()
            except Exception as error:
                seen["error"] = repr(error)
            print(json.dumps(seen | {"ended": time.time()}), flush=True)


if __name__ == "__main__":
    _watch(_ways(Path(sys.argv[1]), sys.argv[2]))
