"""Screens the same candidates with SWE-smith's harness, and with taskmill in two back ends.

    python benchmarks/screening/speed.py WORKSPACE PYTHON_WITH_SWESMITH [CANDIDATES]

The workspace's settings name the base image for Docker.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from candidates import LIBRARIES, Library, libraries

from taskmill.api import Workspace
from taskmill.environments.git import make_patch, write_repository
from taskmill.environments.sandboxes import backends
from taskmill.environments.sandboxes.base import RUNTIME_INSIDE, Sandbox
from taskmill.environments.sandboxes.engine import engine
from taskmill.environments.sandboxes.images import ensure_image
from taskmill.environments.screening import Screen
from taskmill.environments.trees import edited, read_tree, write_tree
from taskmill.environments.workers import Worker

WORKERS = 2
PEER_IMAGE = "screening-benchmark"


@dataclass(frozen=True)
class Run:
    seconds: float  # with the start and end of sandboxes
    each: list[float]  # the seconds of each candidate
    hanging: list[int]  # the numbers of those that met a time limit
    failing: int  # how many fail a test

    def rate(self, without: Collection[int] = ()) -> float:
        """Candidates a minute, as if these had not been among them."""
        spared = sum(self.each[number] for number in without) / WORKERS
        return 60 * (len(self.each) - len(without)) / (self.seconds - spared)


def ours(library: Library, sandbox: Sandbox) -> Run:
    bench = replace(library.bench, sandbox=sandbox)
    with Worker(bench, bench.tree) as worker:
        worker.start()  # builds the image, as the peer's is built beforehand
    waiting = iter([(number, replace(flaw)) for number, flaw in enumerate(library.flaws)])
    each, hanging, failing = [0.0] * len(library.flaws), [], []

    def work(_: int) -> None:
        with Screen.open(bench, library.baseline) as screen:
            for number, flaw in waiting:
                began = time.monotonic()
                run, failed = screen.run(screen.tests(flaw.coverage), flaw.files)
                each[number] = time.monotonic() - began
                (failing if run.ending == "finished" else hanging).extend([number] * bool(failed))

    began = time.monotonic()
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(work, range(WORKERS)))
    return Run(time.monotonic() - began, each, hanging, len(failing))


def peer(library: Library, python: str, base: str) -> Run:
    """Its image has the same Python and dependencies as ours, and a clone in /testbed."""
    bench, tree = library.bench, library.bench.tree
    with tempfile.TemporaryDirectory() as name, engine() as api:
        folder = Path(name)
        write_repository(tree, folder / "image/testbed")
        write_tree(read_tree(bench.folder / "site"), folder / "image/site")
        search = ":".join([*(f"/testbed/{root}" for root in bench.import_roots), "/site"])
        (folder / "image/Dockerfile").write_text(
            f"FROM {ensure_image(api, base, bench.plan(tree))}\nCOPY . /\n"
            f"ENV PYTHONPATH={search} PATH={RUNTIME_INSIDE}/bin:/usr/bin:/bin\n"
            f"RUN sed -i '1c#!{RUNTIME_INSIDE}/bin/python' {RUNTIME_INSIDE}/bin/pytest\n"
            # At its time limit it runs a program of this name, which a small image lacks.
            """RUN printf '#!/bin/sh\\nkill "$@"\\n' >/bin/kill; chmod +x /bin/kill\n"""
            "RUN cd /testbed; pytest --collect-only -qq || true\n"  # leaves the bytecode
        )
        options = {"network_mode": "none", "rm": True, "decode": True}
        for event in api.build(str(folder / "image"), tag=PEER_IMAGE, **options):
            if "error" in event:
                sys.exit(event["error"])
        patches = [make_patch(tree, edited(tree, f.files)).decode() for f in library.flaws]
        (folder / "patches.json").write_text(json.dumps(patches))
        script = Path(__file__).resolve().with_name("swesmith_side.py")
        arguments = map(str, (PEER_IMAGE, "patches.json", WORKERS))
        try:
            subprocess.run([python, script, *arguments], cwd=folder, stdout=sys.stderr, check=True)
        finally:
            api.remove_image(PEER_IMAGE)
        return Run(**json.loads((folder / "result.json").read_text()))


def main(root: str, python: str, count: str = "200") -> None:
    base = Workspace(root)._context.settings.sandbox.docker_image
    sandboxes = [backends(base)[name] for name in ("bwrap", "docker")]
    tables: dict[str, dict[str, list[float]]] = {"All candidates": {}, "Without hangs": {}}
    for library in list(libraries(root, LIBRARIES[:4], int(count))):
        runs = [peer(library, str(Path(python).absolute()), base)]
        runs += [ours(library, sandbox) for sandbox in sandboxes]
        hanging = {number for run in runs for number in run.hanging}
        print(f"{library.name}: {len(hanging)} hang, {[run.failing for run in runs]} fail a test")
        for (title, rates), without in zip(tables.items(), ((), hanging), strict=True):
            rates[library.name] = [run.rate(without) for run in runs]
            print(title, [round(rate) for rate in rates[library.name]], "a minute", file=sys.stderr)
    for title, rates in tables.items():
        print(f"\n| {title} | SWE-smith | `bwrap` | `docker` |\n|---|--:|--:|--:|")
        rates["Geometric mean"] = list(map(geometric_mean, zip(*rates.values(), strict=True)))
        for name, (theirs, *own) in rates.items():
            cells = (f"{rate:,.0f} ({rate / theirs:.1f} times)" for rate in own)
            print(f"| {name} | {theirs:,.0f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
