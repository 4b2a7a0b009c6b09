"""Model rollouts for the tests of exports, and ways to read what was written."""

import json
import re
from collections import Counter

import pyarrow.parquet as pq
from helpers import copy_of
from model_server import ModelServer, Say, call, turn_of

THOUGHT = "It wants a sum."


def ids_of(messages):
    """A chat template whose tokens are bytes. As real ones do, it drops earlier thoughts."""
    return [n for m in messages for n in (300 + len(m["role"]), *(m["content"] or "").encode())]


class TokenServer(ModelServer):
    """Its token ids spell out the conversation, so that a prompt can extend the last one."""

    def completion(self, request, said):
        reply = super().completion(request, said)
        prompt = [*ids_of(request["messages"]), 300 + len("assistant")]
        ids = list(f"{said.thinking or ''}{said.text or ''}".encode())
        tokens = [{"token": "x", "logprob": -n / 1000} for n in ids]
        reply["usage"] = {"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
        reply["choices"][0] |= {"token_ids": ids, "logprobs": {"content": tokens}}
        return {**reply, "prompt_token_ids": prompt}


class Adder:
    """Of a task's three attempts the first two are right, but it never solves `Add/2`."""

    def __init__(self):
        self.tries = Counter()

    def __call__(self, request):
        number = int(re.search(r"Add (\d)", json.dumps(request["messages"]))[1])
        if turn_of(request) == 1:
            return Say("Now a look.", call("read", path="solution.py").calls, thinking=THOUGHT)
        if turn_of(request) == 2:
            return Say("Done.", call("finish", message="Added.").calls)
        self.tries[request["model"], number] += 1
        attempt = self.tries[request["model"], number]
        is_right = attempt < 3 and number != 2
        code = f"def add(x):\n    return {number * is_right}{' + 0' * attempt} + x\n"
        if request.get("tools"):
            return Say("An edit.", call("edit", path="solution.py", new=code).calls)
        return f"```python\n{code}```"


def sample_models(adders, root):
    """`old` and `new` are steps 0 and 10 of one run. `agent` uses tools, and is in no run."""
    workspace = copy_of(adders, root, rollouts={"group_size": 3})
    wanted = {
        "agent": ({"functions": "agent"}, ["Add/1"]),
        "old": ({"run": "r", "step": 0}, ["Add/1"]),
        "new": ({"run": "r", "step": 10}, ["Add/2", "Add/3"]),
    }
    with TokenServer(Adder()) as server:
        for name, (options, tasks) in wanted.items():
            prices = {"prompt_price": 2, "output_price": 10}
            workspace.add_checkpoint(name, endpoint=server.url, model=name, **prices, **options)
            assert workspace.rollout(name, tasks=tasks).complete
    assert workspace.validate().passed


def read(folder, table):
    return pq.read_table(folder / f"{table}.parquet").to_pylist()


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
