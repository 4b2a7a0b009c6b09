"""Time and peak memory of a snapshot and of a purge, over the made-up rows of `named_queries.py`.

    python benchmarks/leaving.py [ROLLOUTS [KB]]      # 1,000,000 by default

With KB, each rollout has a transcript of that size.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from named_queries import fill

from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Rollout, Transcript
from taskmill.warehouse.store import Store

MESSAGES = 30


def add_transcripts(root: Path, kilobytes: int) -> None:
    store, draw = Store(Layout(root)), random.Random(0)
    words = ["".join(draw.choices("abcdefgh", k=6)) for _ in range(3000)]
    texts = [" ".join(draw.choices(words, k=kilobytes * 1000 // 7 // MESSAGES)) for _ in range(500)]

    def transcript(name: str) -> Transcript:
        said = [{"role": "user", "content": f"{name} {t}"} for t in draw.choices(texts, k=MESSAGES)]
        return Transcript(episode_id=name, messages=json.dumps(said), tools=None)

    episodes = store.values(Rollout, "episode_id")
    with store.writing():
        for at in range(0, len(episodes), 100):
            store.append(map(transcript, episodes[at : at + 100]))


def measure(*arguments: str | Path) -> str:
    began = time.monotonic()
    command = [Path(sys.executable).with_name("taskmill"), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.monotonic() - began:5.1f} s {usage.ru_maxrss // 1024:5} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, snapshot = Path(scratch, "workspace"), Path(scratch, "snapshot")
        # In a child, since a process starts with its parent's peak as its own.
        if not (child := os.fork()):
            fill(root, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
            if sys.argv[2:]:
                add_transcripts(root, int(sys.argv[2]))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        print("snapshot", measure("export", "warehouse", "-o", snapshot, "-w", root), flush=True)
        print("purge   ", measure("purge", "repo7", "--yes", "-w", root))


if __name__ == "__main__":
    main()
