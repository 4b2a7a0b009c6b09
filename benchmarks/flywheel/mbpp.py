"""Scores hardening on a model's solutions to MBPP, by EvalPlus's labels.

    python benchmarks/flywheel/mbpp.py NEW_FOLDER TASKS_FILE RESULTS_FILE

The workspaces are made by taskmill's commands alone. Only `main` reads the labels, at the end.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from scoring import random_cases, rejects, table

from taskmill.api import Workspace
from taskmill.warehouse.records import Rollout

PASSED_FIRST = """
select external_id from rollouts join verdicts using (rollout_id)
where verifier_version = 1 and outcome = 'pass' order by all
"""
REJECTED = "select external_id, reason from graded_rollouts where outcome = 'fail'"


def taskmill(workspace: Path, *arguments: str) -> None:
    began, program = time.monotonic(), Path(sys.executable).with_name("taskmill")
    subprocess.run([program, *arguments, "-w", workspace], check=True)
    print(f"{arguments[0]} in {workspace.name}: {time.monotonic() - began:.0f} s", flush=True)


def rejected_at_random(workspace: Workspace, names: list[str]) -> set[str]:
    context = workspace._context
    rollouts = [r for r in context.store.read(Rollout) if r.external_id in names]
    problems = context.problems([rollout.task_id for rollout in rollouts])

    def attempt(rollout: Rollout) -> str | None:
        problem = problems[rollout.task_id]
        is_rejected = rejects(problem, random_cases(problem), rollout.patch)
        return rollout.external_id if is_rejected else None

    return set(filter(None, context.run_batches(attempt, rollouts)))


def main(folder: str, tasks: str, results: str) -> None:
    ahead, audited = Path(folder, "ahead"), Path(folder, "audited")
    taskmill(ahead, "import", tasks)
    if not audited.exists():
        shutil.copytree(ahead, audited, symlinks=True)
    solutions = ("import", results, "--checkpoint", "starcoder2")
    taskmill(ahead, "harden")
    taskmill(ahead, *solutions)
    taskmill(audited, *solutions)
    taskmill(audited, "harden")

    names = Workspace(audited).sql(PASSED_FIRST)["external_id"].to_list()
    reasons = {
        "Look-ahead": dict(Workspace(ahead).sql(REJECTED).rows()),
        "Audited": dict(Workspace(audited).sql(REJECTED).rows()),
    }
    rejected = {"Version 1": set(), "Random cases": rejected_at_random(Workspace(ahead), names)}
    labels = json.loads(Path(results).read_text())["eval"]
    right = {
        n for n in names if labels[n][0]["base_status"] == labels[n][0]["plus_status"] == "pass"
    }
    for title, parities in (("All tasks", (0, 1)), ("Even ids", (0,)), ("Odd ids", (1,))):
        some = [name for name in names if int(name.partition("/")[2]) % 2 in parities]
        rows = {row: [n in found for n in some] for row, found in (rejected | reasons).items()}
        print(f"\n{title}\n\n{table(rows, [name in right for name in some])}")
    for row, found in reasons.items():
        for name in sorted(right.intersection(found)):
            print(f"\n{row} rejects {name}, which is labelled right. {found[name]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
