"""Runs one refresh locally, on a Ray cluster of two nodes, and on one that loses a node midway.

    python benchmarks/cluster.py [--tasks 150] [--prompts 20] [--cpus 1] [SOURCE...]

The nodes are on this machine, in a network namespace with only loopback. They see neither the
workspace nor each other's files, and install from a folder of wheels that stands in for an index.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from taskmill.api import Workspace
from taskmill.environments.installers import pip

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from clusters import ADDRESS, Cluster, outcomes

SOURCES = ("pypi:inflection==0.6.1", "pypi:isodate==0.7.2", "pypi:toolz==1.2.0")
STAGES = ("grow", "overlay", "rollout", "harden")
SETTINGS = """
[pool]
seed_tasks = {tasks}
factor = 1
[rollouts]
prompts = {prompts}
group_size = 3
[harden]
rounds = 1
inputs = 100
probes = 10
"""
Run = dict[str, Any]


def refresh(
    root: Path, start: Callable[..., Any], stages: tuple[str, ...], watch: Callable[[str], object]
) -> Run:
    """Its summary, with the processor time of the driver's own process until each stage's end."""
    program = Path(sys.executable).with_name("taskmill")
    command = [program, "run", "--json", "-w", root, *(f"--only={name}" for name in stages)]
    out, errors, spent = root.with_suffix(".json"), root.with_suffix(".log"), {}
    with out.open("w") as stdout, errors.open("w") as stderr:
        process = start(*command, stdout=stdout, stderr=stderr)
    driver = psutil.Process(process.pid)
    try:
        while process.poll() is None:
            said = errors.read_text()
            marks = {"start": "Growing" in said} | {s: f"{s}: done" in said for s in stages}
            with suppress(psutil.NoSuchProcess):
                now = sum(driver.cpu_times()[:2])
                spent = {name: now for name, is_past in marks.items() if is_past} | spent
            watch(said)
            time.sleep(0.1)
    finally:
        process.kill()
    if process.returncode not in (0, 1):
        sys.exit(errors.read_text())
    return json.loads(out.read_text()) | {"spent": spent, "rows": outcomes(Workspace(root))}


def on_nodes(root: Path, wheels: Path, cpus: int, *, kills: bool) -> Run:
    with (root / "taskmill.toml").open("a") as settings:
        settings.write(f'[ray]\naddress = "{ADDRESS}"\n')
    with Cluster(wheels, [root.parent], cpus) as cluster:
        cluster.start("a")
        cluster.start("b")
        due = ["worker", "node"] * kills

        def watch(said: str) -> None:
            """A worker goes while it screens, and the node once rollouts are being graded."""
            if due == ["worker", "node"] and cluster.is_testing("b"):
                cluster.kill_workers("b")
                due.pop(0)
            elif due == ["node"] and "Grading rollouts" in said and cluster.is_testing("b"):
                cluster.kill("b")
                due.pop(0)

        run = refresh(root, cluster.popen, STAGES, watch)
        if due:
            sys.exit(f"The run ended before its {due[0]} could be killed. Make it larger.")
        return run


def figures(run: Run, local: Run) -> dict[str, object]:
    rows, spent = run["rows"], run["spent"]
    differing = {
        name: len({*map(repr, rows[name])} ^ {*map(repr, local["rows"][name])}) for name in rows
    }
    tasks, rollouts = len(rows["tasks"]), len(rows["rollouts"])
    found: dict[str, object] = {
        "Tasks, verifiers, verdicts": f"{tasks}, {len(rows['verifiers'])}, {len(rows['verdicts'])}",
        "Rows that differ from the local run": {n: c for n, c in differing.items() if c} or 0,
        "Seconds in the stages": round(sum(run["seconds"][name] for name in STAGES)),
        "Driver's processor time for a task grown": _ms((spent["grow"] - spent["start"]) / tasks),
        "... for a rollout sampled and graded": _ms(
            (spent["rollout"] - spent["overlay"]) / rollouts
        ),
        "... for a task, all stages": _ms((spent["harden"] - spent["start"]) / tasks),
    }
    if not (use := run["cluster"]):
        return found
    nodes = [use["nodes"][name] for name in "ab"]
    batches = [sum(node["batches"].values()) for node in nodes]

    def total(name: str) -> int:
        return sum(node[name] for node in nodes)

    return found | {
        "Batches on a, b, the driver": _listed(*batches, sum(use["on_driver"].values())),
        "Batches lost and run again": use["lost"],
        "Fetches by a, b": _listed(*(node["fetches"] for node in nodes)),
        "Size of a fetch": f"{total('fetched_bytes') / total('fetches') / 1000:.0f} kB",
        "Batches whose node had the environment": f"{total('warm_batches') / sum(batches):.0%}",
        "Sent for a batch, fetches apart": f"{total('batch_bytes') / sum(batches) / 1000:.1f} kB",
    }


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms"


def _listed(*numbers: int) -> str:
    return ", ".join(map(str, numbers))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=SOURCES)
    parser.add_argument("--tasks", type=int, default=150)
    parser.add_argument("--prompts", type=int, default=20)
    parser.add_argument("--cpus", type=int, default=1, help="of each node")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="cluster-") as name:
        folder = Path(name)
        base, wheels = Workspace(folder / "base"), folder / "wheels"
        if failed := base.add(*given.sources).failed:
            sys.exit(str(failed))
        for (lock,) in base.sql("select lock from stored.environments").rows():
            pip("wheel", "--no-deps", "--wheel-dir", wheels, *lock, doing="Fetching wheels")
        (base.root / "taskmill.toml").write_text(SETTINGS.format(**vars(given)))
        here, calm, rough = (shutil.copytree(base.root, folder / n, symlinks=True) for n in "xyz")
        local = refresh(here, lambda *c, **o: subprocess.Popen(c, **o), STAGES, lambda _: None)
        runs = {
            "Local": local,
            "Two nodes": on_nodes(calm, wheels, given.cpus, kills=False),
            "A worker and then b killed": on_nodes(rough, wheels, given.cpus, kills=True),
        }
    columns = [figures(run, local) for run in runs.values()]
    print(f"| | {' | '.join(runs)} |\n|---|---|---|---|")
    for row in columns[-1]:
        print(f"| {row} | {' | '.join(str(column.get(row, '')) for column in columns)} |")
    return 0 if all(run["rows"] == local["rows"] for run in runs.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
