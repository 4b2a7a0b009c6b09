"""Compaction's time and peak memory as the rows grow tenfold, and what it does for a query.

    python benchmarks/compaction.py

The rows are made-up transcripts of 20 kB, twenty to a part.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("taskmill")
PARTS, ROWS, BYTES = (300, 3_000), 20, 20_000
QUERY = "select count(distinct episode_id) from stored.transcripts"


def fill(root: Path, numbers: range) -> None:
    """In a child, since a process starts with its parent's peak as its own."""
    if not (child := os.fork()):
        from taskmill.warehouse.layout import Layout
        from taskmill.warehouse.records import Transcript
        from taskmill.warehouse.store import Store

        store, chance = Store(Layout(root)), random.Random(numbers.start)
        with store.writing():
            for number in numbers:
                texts = (chance.randbytes(BYTES // 2).hex() for _ in range(ROWS))
                store.append_beside(
                    Transcript(episode_id=f"{number}/{at}", messages=text, tools=None)
                    for at, text in enumerate(texts)
                )
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def measure(what: str, root: Path, *arguments: str) -> None:
    began = time.monotonic()
    process = subprocess.Popen([PROGRAM, *arguments, "-w", root], stdout=subprocess.PIPE, text=True)
    assert process.stdout
    lines = process.stdout.read().splitlines()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    said = lines[0] if arguments[0] == "compact" else f"{lines[-1].strip()} rows"
    seconds, peak = time.monotonic() - began, usage.ru_maxrss // 1024
    print(f"  {what:18} {seconds:5.1f} s {peak:5} MB  {said}", flush=True)


def main() -> None:
    for parts in PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{parts} parts, {parts * ROWS * BYTES / 1e6:.0f} MB of text")
            fill(root := Path(scratch, "workspace"), range(parts))
            measure("query before", root, "sql", QUERY)
            measure("compact", root, "compact")
            measure("query after", root, "sql", QUERY)
            measure("nothing new", root, "compact")
            fill(root, range(parts, parts + 10))
            measure("ten new parts", root, "compact")


if __name__ == "__main__":
    main()
