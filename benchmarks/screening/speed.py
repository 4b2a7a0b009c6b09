"""Screens the same candidates with SWE-smith's harness, and with taskmill in two back ends.

    python benchmarks/screening/speed.py WORKSPACE PYTHON_WITH_SWESMITH [CANDIDATES]

The workspace's settings name the base image for Docker.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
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
PEER_TIMEOUT = 15  # its own is 90 s, with which a few hangs would be most of its time
PEER_IMAGE = "screening-benchmark"


def ours(library: Library, sandbox: Sandbox) -> tuple[float, int]:
    """The seconds, with the sandboxes' start and end, and how many candidates fail a test."""
    bench = replace(library.bench, sandbox=sandbox)
    with Worker(bench, bench.tree) as worker:
        worker.start()  # builds the image, as the peer's is built beforehand
    waiting = iter([replace(flaw) for flaw in library.flaws])

    def work(_: int) -> int:
        with Screen.open(bench, library.baseline) as screen:
            return sum(bool(screen.run(screen.tests(f.coverage), f.files)[1]) for f in waiting)

    began = time.monotonic()
    with ThreadPoolExecutor(WORKERS) as pool:
        failing = sum(pool.map(work, range(WORKERS)))
    return time.monotonic() - began, failing


def peer(library: Library, python: str, base: str) -> dict[str, float]:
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
            "RUN cd /testbed; pytest --collect-only -qq || true\n"  # leaves the bytecode
        )
        options = {"network_mode": "none", "rm": True, "decode": True}
        for event in api.build(str(folder / "image"), tag=PEER_IMAGE, **options):
            if "error" in event:
                sys.exit(event["error"])
        patches = [make_patch(tree, edited(tree, f.files)).decode() for f in library.flaws]
        (folder / "patches.json").write_text(json.dumps(patches))
        script = Path(__file__).resolve().with_name("swesmith_side.py")
        arguments = map(str, (PEER_IMAGE, "patches.json", WORKERS, PEER_TIMEOUT))
        try:
            subprocess.run([python, script, *arguments], cwd=folder, stdout=sys.stderr, check=True)
        finally:
            api.remove_image(PEER_IMAGE)
        return json.loads((folder / "result.json").read_text())


def main(root: str, python: str, count: str = "200") -> None:
    base = Workspace(root)._context.settings.sandbox.docker_image
    sandboxes = [backends(base)[name] for name in ("bwrap", "docker")]
    print(
        "| Library | SWE-smith | `bwrap` | `docker` | Fail a test: theirs, ours | They time out |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for library in list(libraries(root, LIBRARIES[:4], int(count))):
        runs = [ours(library, sandbox) for sandbox in sandboxes]
        theirs, size = peer(library, str(Path(python).absolute()), base), len(library.flaws)
        if theirs["reports"] != size or runs[0][1] != runs[1][1]:
            sys.exit(f"{library.name}: the runs are not comparable: {theirs}, {runs}")
        ratios.append([theirs["seconds"] / seconds for seconds, _ in runs])
        cells = [library.name, f"{60 * size / theirs['seconds']:,.0f}"]
        cells += [f"{60 * size / s:,.0f} ({theirs['seconds'] / s:.1f}x)" for s, _ in runs]
        cells += [f"{theirs['failing']}, {runs[0][1]}", str(theirs["timed_out"])]
        print("|", " | ".join(cells), "|", flush=True)
    means = (f"{geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True))
    print("| Geometric mean | |", " | ".join(means), "| | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
