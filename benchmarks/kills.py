"""Kills every command that writes at random moments, and checks what is left and what a rerun does.

    python benchmarks/kills.py [--kills 50] [--tasks 30] [--seed 0] [--only NAME]... [SOURCE]...

Each command runs undisturbed first. Then, from a copy of the same workspace, its own process gets
SIGKILL at a moment within that time, as from the OOM killer. It exits 1 if any check fails.
"""

import argparse
import ctypes
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from os import environ
from pathlib import Path

import psutil
from kill_steps import SETTINGS, Step, life

from taskmill.adapters.client import ServiceError
from taskmill.api import TaskmillError, Workspace
from taskmill.datasets.exports.finishing import hashes
from taskmill.environments.sandboxes.docker import DEFAULT_IMAGE
from taskmill.environments.sandboxes.engine import LABEL, engine
from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.layout import Layout

SOURCES = ("pypi:inflection==0.6.1", "pypi:isodate==0.7.2")
STEPS = 22
LINGER_SECONDS = 15
CHECKS = ("Opens", "Nothing runs on", "Same result", "No litter")
_SET_CHILD_SUBREAPER = 36
# A rerun takes up a new round, and a rollout's time is the machine's.
COMPARED = {
    "environments": "* exclude (created_at)",
    "tasks": "* exclude (created_at)",
    "verifiers": "* exclude (created_at, round)",
    "overlays": "* exclude (created_at)",
    "checkpoints": "* exclude (created_at)",
    "graded_rollouts": "rollout_id, task_id, patch, verifier_version, outcome, success",
    "verdicts": "rollout_id, verifier_version, attempt, outcome",
    "constraint_results": "rollout_id, position, outcome",
    "findings": "rollout_id, verifier_version, kind, mended_in, status",
    "calibrations": "calibration, effort, calibrations.lambda",
    "given_rewards": "rollout_id, outcome, reward",
    "quarantine": "subject, id, check_name",
    "purges": "repo_id, finished",
}
# A served rollout's id is random, and its trainer knows it by its episode's.
_LIVE = "select rollout_id, episode_id from given_rewards"


class Site:
    """Every run has the same paths: the workspace, its exports and its temporary folder."""

    def __init__(self, folder: Path, backend: str) -> None:
        self.folder, self.root, self._has_engine = folder, folder / "workspace", backend == "docker"
        for name in ("workspace", "out", "tmp"):
            (folder / name).mkdir(parents=True)

    def restore(self, copy: Path) -> None:
        shutil.rmtree(self.folder)
        shutil.copytree(copy, self.folder, symlinks=True)

    def run(self, step: Step, kill_after: float | None = None) -> tuple[int, str]:
        """The exit status and what it said."""
        command = [Path(sys.executable).with_name("taskmill"), *step.arguments, "-w", self.root]
        variables = environ | {"TMPDIR": str(self.folder / "tmp")}
        with (
            tempfile.TemporaryFile("w+") as said,
            subprocess.Popen(
                command,
                env=variables,
                stdout=subprocess.PIPE if step.trainer else said,
                stderr=said,
            ) as process,
        ):
            killer = threading.Timer(kill_after or 3600, process.kill)
            killer.start()
            if step.trainer and process.stdout:
                with suppress(ServiceError, StopIteration):
                    line = next(line for line in process.stdout if b'"url"' in line)
                    step.trainer(line.decode().split('"')[3])
                process.terminate()
            process.wait()
            killer.cancel()
            said.seek(0)
            return process.returncode, said.read()[-600:]

    def containers(self) -> set[str]:
        if not self._has_engine:
            return set()
        with engine() as api:
            return {found["Id"] for found in api.containers(all=True, filters={"label": LABEL})}

    def survivors(self, containers_before: set[str]) -> tuple[list[str], float]:
        """What still runs after a while, and how long the last thing lasted."""
        began = time.monotonic()
        while True:
            _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=0.05)
            left = [*map(str, alive), *self.containers() - containers_before]
            if not left or time.monotonic() > began + LINGER_SECONDS:
                for process in alive:
                    process.kill()
                return left, time.monotonic() - began

    def unanswered(self) -> list[str]:
        failures = []
        try:
            with Workspace(self.root).connect() as connection:
                for view in descriptions():
                    connection.execute(f"from {view}").fetchall()
        except Exception as error:
            failures.append(repr(error))
        return failures

    def state(self) -> dict[str, Counter[str]]:
        with Workspace(self.root).connect() as connection:
            queries = {view: f"select {names} from {view}" for view, names in COMPARED.items()}
            found = {view: connection.execute(text).fetchall() for view, text in queries.items()}
            live = dict(connection.execute(_LIVE).fetchall())
        found = {v: [[live.get(str(c), c) for c in row] for row in found[v]] for v in found}
        found["exports"] = [path.name for path in (self.folder / "out").iterdir()]
        return {name: Counter(map(repr, rows)) for name, rows in found.items()}

    def litter(self) -> list[str]:
        found = [*self.folder.rglob(".draft-*"), *self.root.glob(".growth-*")]
        found += (self.folder / "tmp").iterdir()
        return [*map(str, found), *self.half_written()]

    def half_written(self) -> list[str]:
        found = []
        for export in (*self.folder.glob("out/[!.]*"), *self.root.glob("exports/[!.]*")):
            records = [p for p in export.glob("*.json") if '"sha256"' in p.read_text()]
            promised = json.loads(records[0].read_text())["sha256"] if records else {"": ""}
            found += [str(export)] * (not promised.items() <= hashes(export).items())
        report = Layout(self.root).report
        is_cut = report.exists() and not report.read_text().rstrip().endswith("</html>")
        return found + [str(report)] * is_cut


def kill_once(
    site: Site, step: Step, moment: float, status: int, expected: dict[str, Counter[str]]
) -> tuple[dict[str, list[str]], float] | None:
    """Each check's failures, and how long anything ran on. None if the command had ended."""
    was_there, containers = Layout(site.root).exists(), site.containers()
    if site.run(step, moment)[0] != -signal.SIGKILL:
        return None
    left, seconds = site.survivors(containers)
    unanswered = site.unanswered() if was_there or Layout(site.root).exists() else []
    half_written = site.half_written()
    # An export that had appeared is whole, and a second one to that place is rightly refused.
    is_done = step.name == "export" and Path(step.arguments[-1]).exists()
    again, said = (status, "") if is_done else site.run(step)
    differences = [f"The rerun exits {again}: {said}"] * (again != status)
    with suppress(*[TaskmillError] * bool(differences)):
        for name, rows in site.state().items():
            for sign, odd in (("lacks", expected[name] - rows), ("gains", rows - expected[name])):
                differences += [f"{name} {sign} {odd.total()}: {min(odd)[:200]}"] if odd else []
    failures = (unanswered, left, differences, half_written + site.litter())
    return dict(zip(CHECKS, failures, strict=True)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=SOURCES)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", metavar="NAME", help="Kill only this command.")
    parser.add_argument("--sandbox", choices=("bwrap", "docker"), default="bwrap")
    parser.add_argument("--image", default=DEFAULT_IMAGE)
    given = parser.parse_args()
    # Whatever a killed command leaves running becomes this process's child.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    draw = random.Random(given.seed)
    extra = draw.sample(range(STEPS), given.kills % STEPS)
    counts, longest = defaultdict[str, Counter[str]](Counter), defaultdict[str, float](float)
    with tempfile.TemporaryDirectory() as name:
        site, before, after = Site(Path(name, "site"), given.sandbox), f"{name}/a", f"{name}/b"
        text = SETTINGS.format(backend=given.sandbox, image=given.image)
        (site.root / "taskmill.toml").write_text(text)
        shutil.copytree(site.folder, before)
        for number, step in enumerate(life(site.root, Path(name), given.sources, given.tasks)):
            began = time.monotonic()
            status, said = site.run(step)
            seconds, expected = time.monotonic() - began, status or site.state()
            if isinstance(expected, int):
                sys.exit(f"Undisturbed, {step.name} exits {status}:\n{said}")
            print(f"{step.name}: {seconds:.1f} s undisturbed", file=sys.stderr)
            shutil.copytree(site.folder, after, symlinks=True)
            wanted = given.kills // STEPS + (number in extra)
            for _ in range(wanted if step.name in (given.only or [step.name]) else 0):
                result = None
                while result is None:
                    site.restore(Path(before))
                    result = kill_once(site, step, at := draw.uniform(0, seconds), status, expected)
                    seconds = seconds if result else at  # it is quicker than it was
                counts[step.name].update(["Kills", *(c for c in CHECKS if not result[0][c])])
                longest[step.name] = max(longest[step.name], result[1])
                failures = [f"\n    {c}: {f}" for c in CHECKS for f in result[0][c]]
                print(f"  killed at {at:.2f} s:{''.join(failures) or ' ok'}", file=sys.stderr)
            site.restore(Path(after))
            shutil.rmtree(before)
            shutil.move(after, before)
    assert number == STEPS - 1
    total = counts["All"] = sum(counts.values(), Counter[str]())
    longest["All"] = max(longest.values(), default=0)
    print(f"| Command | Kills | {' | '.join(CHECKS)} | Last process gone after |")
    print(f"|---|{'--:|' * (len(CHECKS) + 2)}")
    for command, count in counts.items():
        cells = " | ".join(str(count[column]) for column in ("Kills", *CHECKS))
        print(f"| {'All' if command == 'All' else f'`{command}`'} | {cells} |", end=" ")
        print(f"{longest[command]:.1f} s |")
    sys.exit(any(total[check] < total["Kills"] for check in CHECKS))


if __name__ == "__main__":
    main()
