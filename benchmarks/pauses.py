"""Runs each source's stable tests and cases on a machine that keeps pausing, and names what fails.

python benchmarks/pauses.py WORKSPACE [ROUNDS]
"""

import random
import sys
import threading
import time
from contextlib import suppress

import psutil

from taskmill.api import Workspace
from taskmill.environments.baseline import Baseline
from taskmill.environments.cases import observe
from taskmill.environments.testing import GRADING, run_tests
from taskmill.environments.workbench import Workbench
from taskmill.environments.workers import Worker

RUNNING_SECONDS, PAUSED_SECONDS = 0.03, 0.12  # at most


def pause_sandboxes(stop: threading.Event) -> None:
    while not stop.wait(random.uniform(0, RUNNING_SECONDS)):
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.suspend()
        time.sleep(random.uniform(0, PAUSED_SECONDS))
        for child in children:
            with suppress(psutil.Error):
                child.resume()


def failures(bench: Workbench, baseline: Baseline) -> list[str]:
    cases = [baseline.case[case_id] for case_id in baseline.recorded_ids[::-1]]
    with Worker(bench, bench.tree) as worker:
        found = observe(worker, [case.code for case in cases], limit=GRADING.floor, isolate=False)
        run = run_tests(worker, baseline.stable.values(), patience=GRADING)
    pairs = zip(cases, found, strict=True)
    failed = [f"case {case.case_id}" for case, seen in pairs if not seen.satisfies(case.expected)]
    return failed + run.not_passed(baseline.stable)


def main(root: str, rounds: str = "3") -> int:
    context, stop, failed = Workspace(root)._context, threading.Event(), 0
    pauser = threading.Thread(target=pause_sandboxes, args=(stop,))
    pauser.start()
    try:
        for row in context.fetch("sources"):
            bench = context.bench(row["environment_id"])
            baseline = context.baseline(row["environment_id"])
            names = sorted({name for _ in range(int(rounds)) for name in failures(bench, baseline)})
            failed += len(names)
            sizes = f"{len(baseline.stable)} tests, {len(baseline.recorded_ids)} cases"
            print(f"{row['source']}: {sizes}, {len(names)} fail {names[:8]}", flush=True)
    finally:
        stop.set()
        pauser.join()
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
