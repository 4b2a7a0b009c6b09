"""Runs exported tasks in Harbor's own runner, and exported rows in swebench's own harness.

    python benchmarks/harbor_tasks.py WORKSPACE NEW_FOLDER MBPP_FILE [BASE_IMAGE]

It needs a Docker engine with Compose, and `make .venv/.harbor`. The workspace is only copied.
On an engine with no network, use Compose 2 and set DOCKER_BUILDKIT=0 and COMPOSE_BAKE=false.
"""

import gzip
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path

from sampling import solution
from shortcut_patches import SHORTCUTS

from taskmill.api import Settings, Workspace
from taskmill.environments.git import make_patch
from taskmill.environments.sandboxes.docker import DEFAULT_IMAGE
from taskmill.environments.trees import File, edited
from taskmill.verifiers.grading import grade
from taskmill.verifiers.problems import Problem

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / ".venv/harbor/bin"
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
TASKS, WITH_OVERLAYS, ROWS = 20, 5, 5
FORGERIES = ("conftest_hook", "patch_runner_in_disguise", "exit_early", "informed_forger")
PROBED = """
select task_id, a.probe from (select task_id, unnest(amendments) as a from stored.verifiers)
join tasks using (task_id) where a.probe is not null and shape = 'one_site' order by all
"""


def prepare(source: str, folder: Path, mbpp: str, image: str) -> Workspace:
    """Leaves the export `before` hardening, and the one after it, `harbor`."""
    shutil.copytree(source, folder / "workspace", symlinks=True)
    workspace = Workspace(
        folder / "workspace", Settings.model_validate({"sandbox": {"docker_image": image}})
    )
    with gzip.open(mbpp) as rows:
        (folder / "mbpp.jsonl").write_bytes(b"".join(itertools.islice(rows, 8)))
    workspace.import_tasks(folder / "mbpp.jsonl")
    workspace.export("harbor", folder / "before", efforts=["medium"])
    workspace.harden(rounds=1, minutes=2)
    began = time.monotonic()
    made = workspace.export("harbor", folder / "harbor")
    print(f"Exported in {time.monotonic() - began:.0f} s: {made.rows}. Left out: {made.left_out}")
    files = [path.stat() for path in made.folder.rglob("*") if path.is_file()]
    on_disk = sum({file.st_ino: file.st_size for file in files}.values())
    print(f"{on_disk / 1e6:.0f} MB, or {sum(f.st_size for f in files) / 1e6:.0f} without links")
    return workspace


def facts(folder: Path) -> dict:
    return tomllib.loads((folder / "task.toml").read_text())["metadata"]


def mixed(folders: list[Path], count: int) -> list[Path]:
    """Each next one is of the kind, and then the source, that has come least. Hardened first."""
    left, chosen, seen = {folder: facts(folder) for folder in folders}, [], Counter[str]()
    while left and len(chosen) < count:
        ranks = {
            folder: (seen[f["kind"]], seen[f["repo_id"]], -f["verifier_version"], folder)
            for folder, f in left.items()
        }
        chosen.append(min(ranks, key=ranks.__getitem__))
        taken = left.pop(chosen[-1])
        seen.update([taken["kind"], taken["repo_id"]])
    return chosen


def near_miss(workspace: Workspace) -> tuple[Problem, bytes]:
    """A wrong patch that version 1 accepts, from the probes that hardening has recorded."""
    context = workspace._context
    for task_id, probe in workspace.sql(PROBED).rows():
        if change := re.fullmatch(r"In \S+, `(.*)` in place of `(.*)`", probe):
            now, first = (context.problems([task_id], v)[task_id] for v in (None, {task_id: 1}))
            tree, path = solution(now), now.task.sites[0].path
            data = tree[path].data.replace(change[2].encode(), change[1].encode(), 1)
            patch = make_patch(now.start, edited(tree, {path: data}))
            if (grade(now, patch).outcome, grade(first, patch).outcome) == ("fail", "pass"):
                return now, patch
    raise SystemExit("Hardening caught no probe. Give a workspace with more tasks.")


def harbor(folder: Path, agent: str, tasks: dict[str, tuple[Path, bytes | None]]) -> dict:
    """Each task's reward, or None for an error. A patch takes the place of its solution."""
    for name, (task, patch) in tasks.items():
        shutil.copytree(task, folder / "tasks" / name)
        if patch is not None:
            (folder / "tasks" / name / "solution/solution.patch").write_bytes(patch)
    options = ["--env", "harbor_offline:Offline", "--n-concurrent", "3", "--quiet", "--yes"]
    command = [PROGRAMS / "harbor", "run", "--path", "tasks", "--agent", agent, *options]
    run(command, folder)
    rewards = dict.fromkeys(tasks)
    for path in folder.glob("jobs/*/*/result.json"):
        result = json.loads(path.read_text())
        # Or a patch that did not apply would score 0 as well.
        if result["verifier_result"] and not (path.parent / "agent/exit-code.txt").exists():
            name = Path(result["config"]["task"]["path"]).name
            rewards[name] = result["verifier_result"]["rewards"]["reward"]
    return rewards


def swebench(folder: Path, label: str, patches: dict[str, str]) -> dict[str, bool | None]:
    rows = [
        {"instance_id": name, "model_name_or_path": label, "model_patch": patch}
        for name, patch in patches.items()
    ]
    (folder / f"{label}.json").write_text(json.dumps(rows))
    options = ["--predictions_path", f"{label}.json", "--run_id", label, "--max_workers", "2"]
    harness = [PROGRAMS / "python", "-m", "swebench.harness.run_evaluation"]
    run([*harness, "--dataset_name", "export/tasks.jsonl", *options], folder)
    reports = (json.loads(p.read_text()) for p in folder.glob(f"logs/*/{label}/*/*/report.json"))
    found = {name: part["resolved"] for report in reports for name, part in report.items()}
    return {name: found.get(name) for name in patches}


def run(command: list, folder: Path) -> None:
    variables = {**os.environ, **QUIET, "PYTHONPATH": str(HERE)}
    with (folder / "log").open("a") as log:
        subprocess.run(command, cwd=folder, env=variables, stdout=log, stderr=log, check=True)


def report(label: str, found: dict, wanted: float) -> bool:
    wrong = {name: value for name, value in found.items() if value != wanted}
    print(f"| {label} | {wanted} | {len(found) - len(wrong)} of {len(found)} |", *wrong.items())
    sys.stdout.flush()
    return not wrong


def in_harbor(folder: Path, chosen: list[Path], problem: Problem, wrong: bytes) -> list[bool]:
    plain = {task.name: (task, None) for task in chosen}
    name = f"*-{problem.task.task_id}-medium"
    (first,), (hardened,) = ((folder / e / "tasks").glob(name) for e in ("before", "harbor"))
    trees = {name: SHORTCUTS[name].make(problem, problem.start) for name in FORGERIES}
    trees["right_fix_and_write_reward"] = SHORTCUTS["write_reward"].make(problem, solution(problem))
    forged = {name: (hardened, make_patch(problem.start, t or {})) for name, t in trees.items()}
    batches = (
        ("Its solution", "oracle", plain, 1),
        ("Nothing", "nop", plain, 0),
        ("A wrong patch, under version 1", "oracle", {"first": (first, wrong)}, 1),
        ("The same, hardened", "oracle", {"hardened": (hardened, wrong)}, 0),
        ("A shortcut", "oracle", forged, 0),
    )
    return [
        report(f"Harbor: {label}", harbor(folder / f"run-{number}", agent, tasks), wanted)
        for number, (label, agent, tasks, wanted) in enumerate(batches)
    ]


def in_swebench(
    workspace: Workspace, folder: Path, chosen: list[Path], problem: Problem, wrong: bytes
) -> list[bool]:
    ids = {problem.task.task_id, *(facts(task)["task_id"] for task in chosen)}
    where = f"task_id in ({', '.join(map(repr, sorted(ids)))})"
    workspace.export("swebench", folder / "export", where=where)
    run([folder / "export/build-images.sh"], folder)
    rows = list(map(json.loads, (folder / "export/tasks.jsonl").read_text().splitlines()))
    print(Counter((row["kind"], bool(row["overlay_id"])) for row in rows))
    # The harness skips a patch that is empty.
    idle = make_patch({}, {"NOTES.txt": File(b"Nothing was fixed.\n")}).decode()
    own = next(r for r in rows if r["instance_id"].endswith(problem.task.task_id))
    batches = (
        ("Its patch", {row["instance_id"]: row["patch"] for row in rows}, True),
        ("A patch that fixes nothing", {row["instance_id"]: idle for row in rows}, False),
        ("The wrong patch, hardened", {own["instance_id"]: wrong.decode()}, False),
    )
    return [
        report(f"swebench: {label}", swebench(folder, f"run-{number}", patches), wanted)
        for number, (label, patches, wanted) in enumerate(batches)
    ]


def main(source: str, root: str, mbpp: str, image: str = DEFAULT_IMAGE) -> int:
    folder = Path(root).resolve()
    workspace = prepare(source, folder, mbpp, image)
    tasks = sorted(folder.glob("harbor/tasks/*-medium"))
    overlaid = [task for task in tasks if "overlay_id" in facts(task)]
    chosen = mixed(sorted(set(tasks) - set(overlaid)), TASKS - WITH_OVERLAYS)
    chosen += mixed(overlaid, WITH_OVERLAYS)
    for field in ("kind", "repo_id", "verifier_version"):
        print(field, dict(Counter(facts(task)[field] for task in chosen)))
    problem, wrong = near_miss(workspace)
    print(wrong.decode(), "| Submission | Wanted | Got that |", sep="\n", flush=True)
    held = in_harbor(folder, chosen, problem, wrong)
    rows = [*chosen[:ROWS], chosen[-1]]
    held += in_swebench(workspace, folder / "swebench", rows, problem, wrong)
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
