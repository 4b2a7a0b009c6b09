"""An export's processor time and peak memory, as the workspace grows tenfold.

    python benchmarks/exports.py WORKSPACE

It works on a copy, which it fills with clones of the workspace's tasks and with made-up rollouts.
Each has ten calls, and its sequence grows to 10,000 tokens. The quality gate, which an export
passes first, is measured apart from it as `validate`.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Call, Checkpoint, Record, Rollout, Task, Verdict, Verifier
from taskmill.warehouse.store import Store

SIZES = ((1_000, 200), (10_000, 2_000))  # of the clones and the rollouts
GROUP, CALLS, TOKENS_A_CALL = 8, 10, 1000
PAST_THE_GATE = """
from taskmill.api import exporting
from taskmill.cli.main import main
exporting._pass_gate = exporting.store_cost_penalties
main()
"""


def clones(store: Store, numbers: range) -> list[Record]:
    verifiers = {
        verifier.task_id: verifier for verifier in store.read(Verifier, verifier_version=1)
    }
    own = (task for task in store.read(Task) if not task.task_id.startswith("clone"))
    rows: list[Record] = []
    for number, task in zip(numbers, cycle(own), strict=False):
        name = f"clone{number}"
        rows += [replace(verifiers[task.task_id], task_id=name)]
        rows += [replace(task, task_id=name, keys=(name,))]
    return rows


def rollout(number: int) -> list[Record]:
    name, group = f"r{number}", number // GROUP
    ids = tuple(random.Random(number).choices(range(150_000), k=CALLS * TOKENS_A_CALL))
    calls = [
        Call(
            episode_id=name,
            turn=turn,
            prompt_token_ids=ids[: (end := turn * TOKENS_A_CALL) - 100],
            token_ids=ids[end - 100 : end],
            logprobs=(-0.5,) * 100,
        )
        for turn in range(1, CALLS + 1)
    ]
    names = {
        "rollout_id": name,
        "episode_id": name,
        "group_id": f"g{group}",
        "checkpoint": "made-up",
    }
    counts = {"turns": CALLS, "trainable_tokens": CALLS * 100, "cost_usd": 0.01, "shown_version": 1}
    graded = {"verifier_version": 1, "attempt": 1, "grader_version": 1, "reason": "", "seconds": 0}
    return [
        *calls,
        Rollout(**names, **counts, task_id=f"clone{group}", effort="low", patch=b""),
        Verdict(rollout_id=name, outcome="pass" if number % 2 else "fail", **graded),
    ]


def measure(*arguments: str | Path) -> str:
    command = [sys.executable, "-c", PAST_THE_GATE, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    said = process.stdout.readline().partition(": ")[2].partition(".")[0]
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss // 1024} MB  {said}"


def fill(root: Path, clone_numbers: range, rollout_numbers: range) -> None:
    store = Store(Layout(root))
    with store.writing():
        store.append([Checkpoint(checkpoint="made-up"), *clones(store, clone_numbers)])
        numbers = iter(rollout_numbers)
        while batch := list(islice(numbers, 40)):
            store.append(row for number in batch for row in rollout(number))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, had = Path(scratch, "workspace"), (0, 0)
        shutil.copytree(sys.argv[1], root, symlinks=True, ignore=shutil.ignore_patterns("exports"))
        for size in SIZES:
            # In a child, since a process starts with its parent's peak as its own.
            if not (child := os.fork()):
                fill(root, *map(range, had, size))
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
            had = size
            print(f"{size[0]} clones, {size[1]} rollouts")
            print("  validate ", measure("validate", "-w", root), flush=True)
            for format in ("verl", "rollouts"):
                print(f"  {format:9}", measure("export", format, "-w", root), flush=True)


if __name__ == "__main__":
    main()
