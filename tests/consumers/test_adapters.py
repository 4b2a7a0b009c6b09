"""The adapters inside TRL's trainer and verl's agent-loop worker, against the real service."""

import json
import math
import os
import subprocess
from pathlib import Path

import pytest
from helpers import CHECKOUT, adder, copy_of, problem_of, rows, saved, value
from training import adding, applying, served

TEMPLATE = """{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for call in m.tool_calls or [] -%}
<tool_call>{{ call.function | tojson }}</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def written(tool, **arguments):
    return f"<tool_call>\n{json.dumps({'name': tool, 'arguments': arguments})}\n</tool_call>"


def play(workspace, format, folder, interpreter, **given):
    export = workspace.export(format, folder / "export", base="base", efforts=["low"]).folder
    variables = {**os.environ, "HF_HOME": str(CHECKOUT / ".venv/models/hub")}
    program = Path(__file__).parent / f"programs/{format}_episodes.py"
    with workspace.gym(export) as gym, served(gym) as url:
        given |= {"export": str(export), "url": url, "output": str(folder / "output")}
        done = subprocess.run(
            [CHECKOUT / f".venv/{interpreter}/bin/python", program],
            input=json.dumps(given),
            env=variables,
            cwd=folder,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def workspace(grown, bwrap, tmp_path):
    copy = copy_of(grown, tmp_path / "workspace", split={"held_out": 0.0})
    copy.import_tasks(saved(tmp_path / "adders.jsonl", adder(1)))
    copy.add_checkpoint("base", prompt_price=0.1, output_price=1, efforts=["low:tokens=1000"])
    return copy


@pytest.fixture
def repair(workspace):
    task = problem_of(workspace, "kind = 'repair'").task
    return task.task_id, written("shell", command=applying(task.reference_patch))


@pytest.mark.parametrize("trainer", ["ours", "stock"])
def test_trl_trains_an_agent_in_our_environment(workspace, repair, tmp_path, trainer):
    name, fix = repair
    turns = [
        [fix, written("read", path="pyproject.toml"), "No."],
        [written("finish"), "Unsure."],
        ["Bye."],
    ]
    given = {"rows": "grpo_agent", "task": name, "turns": turns, "trainer": trainer, "gap": 0.1}
    seen = play(workspace, "trl", tmp_path, "models", **given)
    query = (
        "select success, trainable_tokens, advantage from advantages order by trainable_tokens desc"
    )
    solved, tokens, advantages = zip(*rows(workspace, query), strict=True)
    (a, b, c), (d, e), (f,) = seen["tokens"]
    assert solved == (True, False, False)
    assert value(workspace, "select count(*) from steps where observation like '%[project]%'") == 1
    if trainer == "ours":
        assert tokens == (a + d + f, b + e, c)
        assert seen["advantages"] == pytest.approx(advantages, abs=1e-5)
        kl = value(workspace, "select kl from training_health")
        assert kl == pytest.approx(math.exp(-0.1) - 0.9, rel=0.01)
    else:
        assert tokens == pytest.approx((a + d + f, b + e, c), abs=40)
        assert seen["advantages"][0] > 0 > seen["advantages"][1]


@pytest.mark.parametrize("trainer", ["ours", "stock"])
def test_trl_trains_on_single_replies_with_our_reward(workspace, tmp_path, trainer):
    name = value(workspace, "select task_id from tasks where external_id = 'Add/1'")
    turns = [[adding(1), f"I think that this is it.\n{adding(2)}", "word " * 1200 + adding(1)]]
    given = {"rows": "grpo", "task": name, "turns": turns, "trainer": trainer, "gap": 0}
    seen = play(workspace, "trl", tmp_path, "models", **given)
    query = "select success, trainable_tokens, advantage from advantages order by trainable_tokens"
    solved, tokens, advantages = zip(*rows(workspace, query), strict=True)
    assert (solved, tokens) == ((True, False, False), (*seen["tokens"][0][:2], 1000))
    assert (seen["advantages"] == pytest.approx(advantages, abs=1e-5)) == (trainer == "ours")


@pytest.mark.parametrize("kind", ["agent", "one-reply"])
def test_verl_gets_the_tokens_rewards_and_advantages_that_are_stored(
    workspace, repair, tmp_path, kind
):
    name, fix = repair
    scripts = [[written("read", path="."), fix, written("finish")], ["Hm.", written("finish")]]
    if kind == "one-reply":
        name = value(workspace, "select task_id from tasks where external_id = 'Add/1'")
        scripts = [[adding(1)], [f"Perhaps:\n{adding(2)}"]]
    found = play(workspace, "verl", tmp_path, "verl", task=name, scripts=scripts, template=TEMPLATE)
    for rollout_id, reward, advantage, ids in found:
        query = f"select reward, advantage from advantages where rollout_id = '{rollout_id}'"
        assert rows(workspace, query) == [pytest.approx((reward, advantage), abs=1e-5)]
        query = f"""select flatten(list(token_ids order by turn)) from calls
            where rollout_id = '{rollout_id}'"""
        assert rows(workspace, query) == [(ids,)]
    query = "select step, episodes, solve_rate, draft_acceptance from training_health"
    assert rows(workspace, query) == [(4, 2, 0.5, 0.7)]
