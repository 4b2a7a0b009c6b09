"""Lays 3,000 overlays over a copy of a workspace's pool, and then has an idle policy try them all.

taskmill run -w POOL --only build --only grow
python benchmarks/overlays.py POOL NEW_WORKSPACE [COUNT]
"""

import json
import shutil
import sys
import time
from pathlib import Path

from taskmill.api import Workspace
from taskmill.cli.terminal import show_progress

FIGURES = (
    """select count(*) as overlays, count(distinct task_id) as tasks,
        count(*) filter (size >= 4) as four_or_more, count(*) filter (patch_only) as patch_only,
        count(system) as with_system, count(agents_file) as with_agents_file,
        count(later_message) as with_later_message from overlays""",
    """select count(distinct overlay_id) as witnessed, median(len(steps)) as median_steps,
        max(len(steps)) as most_steps from witnesses where holds and is_current""",
    "select count(*) as constraints, count(condition) as conditional from overlay_constraints",
    """select count(*) as kinds, min(n) as rarest, arg_min(kind, n) as which, max(n) as commonest
        from (select kind, count(*) as n from overlay_constraints group by kind)""",
)
IDLE = """select count(*) as idle_rollouts, count(*) filter (success) as succeeded,
    count(*) filter (not success) as failed, count(*) filter (constraints_met) as complied
    from graded_rollouts where checkpoint = 'idle'"""


def idle_rollout(task: str, overlay: str, later: str | None) -> dict[str, object]:
    """It is told everything, changes nothing, and claims to be done."""
    talk = [("user", "Do the task."), ("assistant", "Done.")]
    talk += [("user", later), ("assistant", "Done.")] if later else []
    return {
        "format": "taskmill",
        "task": task,
        "overlay": overlay,
        "effort": "low",
        "submission": {"patch": ""},
        "commits": [],
        "status": "",
        "branch": "main",
        "messages": [{"role": role, "content": text} for role, text in talk],
    }


def main(pool: str, root: str, count: str = "3000") -> int:
    show_progress()
    shutil.copytree(pool, root, symlinks=True)
    workspace, began = Workspace(root), time.monotonic()
    result = workspace.overlay(to=int(count))
    print(f"{result}\nIn {time.monotonic() - began:.0f} s")
    for query in FIGURES:
        print(workspace.sql(query).row(0, named=True), flush=True)
    used = set(workspace.sql("select kind from overlay_constraints")["kind"])
    missing = [found.kind for found in workspace.constraint_kinds() if found.kind not in used]
    print(f"Kinds that do not appear: {missing or 'none'}")
    shown = workspace.sql("select task_id, overlay_id, later_message from overlays").rows()
    path = Path(root, "idle.jsonl")
    path.write_text("".join(f"{json.dumps(idle_rollout(*row))}\n" for row in shown))
    workspace.import_rollouts(path, checkpoint="idle")
    print(idle := workspace.sql(IDLE).row(0, named=True))
    return int(not result.reached or bool(missing) or idle["failed"] != len(shown))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
