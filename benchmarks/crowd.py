"""Samples 500 agent rollouts, 32 at once, from a local server that fails one request in five.

python benchmarks/crowd.py WORKSPACE
"""

import random
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from taskmill.api import Workspace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from model_server import DIALECTS, DROP, HALF, Failure, ModelServer, call, turn_of

TASKS, GROUP_SIZE, CONCURRENCY = 25, 20, 32
FAULTS = (Failure(429, headers={"Retry-After": 1}), Failure(500), Failure(503), DROP, HALF)


def main(root: str) -> int:
    workspace, name, chance = Workspace(root), f"crowd-{uuid.uuid4().hex[:8]}", random.Random(0)
    tasks = workspace.sql(
        "select task_id, statement, path, reference_patch from tasks "
        "where status = 'admitted' and kind in ('repair', 'implement') "
        "and task_id not in (select task_id from overlays) "
        f"qualify count(*) over (partition by statement) = 1 order by task_id limit {TASKS}"
    ).rows()

    def answer(request: dict[str, Any]) -> Any:
        """Half of the agents apply the reference, so each verdict can be checked."""
        if chance.random() < 0.2:
            return chance.choice(FAULTS)
        server.dialect = chance.choice(DIALECTS)
        _, _, path, patch = next(t for t in tasks if t[1] in request["messages"][1]["content"])
        command = chance.choice([f"git apply <<'END'\n{patch}END", "git log"])
        steps = [call("search", pattern="^def "), call("read", path=path)]
        return [*steps, call("shell", command=command), call("finish")][turn_of(request)]

    with ModelServer(answer) as server:
        workspace.add_checkpoint(name, endpoint=server.url, model="scripted")
        began, ids = time.monotonic(), [task[0] for task in tasks]
        result = workspace.rollout(name, tasks=ids, group_size=GROUP_SIZE, concurrency=CONCURRENCY)
        seconds = time.monotonic() - began
    workspace.retire_checkpoint(name)
    ours = f"join graded_rollouts using (rollout_id) where checkpoint = '{name}'"
    # Each reply has its number for its first token.
    stored = (
        workspace.sql(f"select token_ids[1] from calls {ours} order by 1").to_series().to_list()
    )
    is_whole = result.complete and stored == list(range(1, server.answered + 1))
    wrong = workspace.sql(
        f"select count(*) from steps {ours} and step = 3 "
        "and success is distinct from starts_with(action, 'git apply')"
    ).item()
    print(f"{result.new} rollouts in {seconds:.0f} s. Verdicts: {result.verdicts}. Wrong: {wrong}.")
    print(f"{len(server.requests)} requests, {server.answered} replies, {len(stored)} stored.")
    print(f"Each reply is stored exactly once: {is_whole}. Errors: {result.errors}.")
    return 0 if is_whole and not wrong else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
