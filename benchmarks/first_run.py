"""Times a first `taskmill run` with cold download caches, a second one, and a query.

python benchmarks/first_run.py NEW_WORKSPACE
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

PROGRAM = Path(sys.executable).with_name("taskmill")
QUERY = "select source, kind, count(*) from tasks where status = 'admitted' group by all"


def resident_bytes(pid: int) -> int:
    """Of a process and all below it. Shared pages count each time, so this is an upper bound."""
    total, top = 0, psutil.Process(pid)
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def run(workspace: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        began, peak = time.monotonic(), 0
        process = subprocess.Popen(
            [PROGRAM, "run", "--json", "-w", workspace],
            env={**os.environ, "XDG_CACHE_HOME": cache},
            stdout=output,
        )
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.25)
        print(f"exit {process.returncode}, {time.monotonic() - began:.0f} s, {peak / 1e9:.2f} GB")
        output.seek(0)
        summary = json.load(output)
    print(", ".join(f"{stage} {seconds:.0f}" for stage, seconds in summary["seconds"].items()))
    return summary


def main(workspace: str) -> None:
    first, second = run(workspace), run(workspace)
    for name in ("totals", "funnel", "solve_rates"):
        print(f"{name}: {first[name]}")
    print("The second run added nothing:", first["totals"] == second["totals"])
    times = []
    for _ in range(5):
        began = time.monotonic()
        subprocess.run([PROGRAM, "sql", "-w", workspace, QUERY], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"query: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
