"""taskmill's side of `gradients.py`, which runs this with taskmill's own interpreter."""

import gzip
import json
import sys
from dataclasses import replace
from pathlib import Path

from taskmill.api import Workspace
from taskmill.api.checkpoints import EFFORTS
from taskmill.environments.pools.functions import SOLUTION
from taskmill.environments.trees import File
from taskmill.rollouts.episodes import Prices
from taskmill.rollouts.one_reply import code_in, request_for, whole_solution

PRICES = Prices(3, 15)  # so that at the default lambda, a hundred tokens cost 0.03 of a success
TASKS = "select external_id, statement from tasks where status = 'admitted'"
REWARDS = """
select final_message as name, success, reward, advantage
from advantages join rollouts using (rollout_id)
"""


def write_prompts(folder: Path, source: str, count: str, tokens: str) -> None:
    """The tasks with the shortest references, so that so small a model solves some."""
    with gzip.open(source, "rt") as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: len(row["canonical_solution"]))
    rows, workspace = rows[: int(count) + 4], Workspace(folder / "workspace")
    (folder / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    workspace.import_tasks(folder / "tasks.jsonl")
    statements = dict(workspace.sql(TASKS).rows())
    effort = replace(EFFORTS["low"], reply_tokens=int(tokens))
    prompts = [
        {
            "task": row["task_id"],
            "start": row["prompt"],
            "function": row["entry_point"],
            "messages": request_for(statements[row["task_id"]], effort),
        }
        for row in rows
        if row["task_id"] in statements
    ]
    (folder / "prompts.json").write_text(json.dumps(prompts[: int(count)]))


def write_rewards(folder: Path) -> None:
    records = []
    for number, prompt in enumerate(json.loads((folder / "prompts.json").read_text())):
        start, name = {SOLUTION: File(prompt["start"].encode())}, prompt["function"]
        for index, reply in enumerate(json.loads((folder / f"{number}.json").read_text())):
            counts = {key: reply[key] for key in ("prompt_tokens", "output_tokens")}
            solution = whole_solution(start, code_in(reply["text"], name), name)
            records.append(
                {
                    "task": prompt["task"],
                    "id": f"{number}/{index}",
                    "final_message": f"{number}/{index}",
                    "effort": "low",
                    "submission": {"solution": solution},
                    "usage": {**counts, "cost_usd": PRICES.cost(*counts.values())},
                }
            )
    path, workspace = folder / "rollouts.jsonl", Workspace(folder / "workspace")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    workspace.import_rollouts(path, checkpoint="smol")
    rewards = {row["name"]: row for row in workspace.sql(REWARDS).to_dicts()}
    assert len(rewards) == len(records), "Some rollouts have no verdict."
    (folder / "rewards.json").write_text(json.dumps(rewards))


if __name__ == "__main__":
    write = {"prompts": write_prompts, "rewards": write_rewards}[sys.argv[1]]
    write(Path(sys.argv[2]), *sys.argv[3:])
