import asyncio
import inspect
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from helpers import CHECKOUT, PROGRAM, eventually, problem_of, rows, value
from training import adding, applying, calling, priced, served

from taskmill.adapters import Client, ServiceError
from taskmill.adapters.trl import Environment, Reward
from taskmill.api import BadInput
from taskmill.api.live import gym as gyms
from taskmill.api.live.service import listen
from taskmill.rollouts.tools import TOOLS

TOKEN = "sixteen-letters-or-more"
RIGHT = {"content": adding(1), "prompt_tokens": 100, "completion_tokens": 20}


@pytest.fixture
def workspace(adders, tmp_path):
    return priced(adders, tmp_path / "workspace")


def post(url, route, **options):
    return httpx.post(f"{url}/v1/{route}", trust_env=False, **options)


def test_the_command_serves_until_it_is_stopped_and_stores_what_it_graded(workspace, bwrap):
    command = [PROGRAM, "serve", "-w", workspace.root, "--base", "base", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as p:
        try:
            line = p.stdout.readline()
            assert line.startswith("Serving 5 tasks at http://127.0.0.1:"), p.stderr.read()
            client = Client(line.split()[-1])
            with client.reset("Add/1", run="r", effort="low") as episode:
                episode.step(**RIGHT)
                assert episode.finish().reward == pytest.approx(0.994)
            client.reset("Add/1", run="r").step(**RIGHT)
        finally:
            p.send_signal(signal.SIGTERM)
        assert "Stopped. Graded: 1 pass." in p.communicate(timeout=60)[1]
    assert p.returncode == 0
    assert rows(workspace, "select outcome from graded_rollouts order by all") == [
        ("error",),
        ("pass",),
    ]


def test_anywhere_but_loopback_needs_a_token_before_anything_listens(monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It listened."))
    for host in ("0.0.0.0", "", "::", "example.invalid"):
        with pytest.raises(BadInput, match="needs a token"):
            listen(host, 0, None)
    with pytest.raises(BadInput, match="16 or more"):
        listen("127.0.0.1", 0, "short")


def test_tokens_browsers_and_malformed_requests_are_turned_away(workspace):
    with workspace.gym(base="base") as gym:
        with served(gym, TOKEN) as url:
            assert Client(url, TOKEN).terms()["tasks"] == 5
            for token in (None, "another-long-token-of-mine"):
                with pytest.raises(ServiceError, match="TASKMILL_TOKEN") as caught:
                    Client(url, token).terms()
                assert caught.value.status == 401
        with served(gym, max_bytes=1000) as url:
            for route, options, status in [
                ("terms", {"headers": {"Origin": "http://page.invalid"}}, 403),
                ("terms", {"headers": {"Host": "page.invalid"}}, 403),
                ("grade", {"content": b" " * 1001}, 413),
                ("grade", {"content": b"[" * 1000}, 400),
                ("grade", {"json": []}, 400),
                ("grade", {"json": {"task_id": "Add/1", "patch_base64": "a"}}, 400),
                ("step", {"json": {"episode_id": "x", "reply": {}}}, 404),
                ("a/b", {}, 404),
            ]:
                answer = post(url, route, **options)
                assert (answer.status_code, "error" in answer.json()) == (status, True), route
            assert "nested more than" in post(url, "grade", content=b"[" * 101 + b"]" * 101).text
            answer = post(url, "grade", json={"task_id": "Add/1", "patch": "not a diff"})
            assert answer.json()["outcome"] == "fail"


def test_a_full_queue_refuses_at_once_and_clients_lose_nothing(workspace, monkeypatch):
    go, score = threading.Event(), gyms.score
    monkeypatch.setattr(gyms, "score", lambda *given: go.wait() and score(*given))
    with (
        workspace.gym(base="base", max_requests=2, max_episodes=1) as gym,
        served(gym) as url,
        ThreadPoolExecutor(6) as pool,
    ):
        client = Client(url)
        try:
            waiting = [pool.submit(client.grade, "Add/1", run="r", reply=RIGHT) for _ in range(6)]
            assert eventually(lambda: post(url, "terms").status_code == 503)
        finally:
            go.set()
        ids = {future.result().rollout_id for future in waiting}
        with client.reset("Add/1", run="r"), pytest.raises(ServiceError, match="--max-episodes"):
            Client(url, patience=0).reset("Add/1", run="r")
        assert client.terms()["open_episodes"] == 0
    assert {name for (name,) in rows(workspace, "select rollout_id from rollouts")} == ids
    assert len(ids) == 6


def test_the_adapters_need_nothing_but_the_standard_library():
    code = "import adapters, adapters.trl, sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=CHECKOUT, capture_output=True)
    assert b"adapters.trl" in done.stdout, done.stderr


def test_the_environment_for_trl_offers_the_agents_own_tools():
    public = {n: f for n, f in vars(Environment).items() if not n.startswith("_") and n != "reset"}
    assert public.keys() == TOOLS.keys()
    for name, tool in TOOLS.items():
        parameters = list(inspect.signature(public[name]).parameters.values())[1:]
        assert tuple(p.name for p in parameters if p.default is p.empty) == tool.required
        assert {p.name for p in parameters} == tool.parameters.keys()
        said = [f"{key}: {text}" for key, (_, text) in tool.parameters.items()]
        assert all(text in public[name].__doc__ for text in (tool.description, *said))


class Letters:
    """A tokenizer with one token for each character, and 0 for the end."""

    all_special_ids = (0,)

    def decode(self, ids, skip_special_tokens):
        return "".join(map(chr, filter(None, ids)))

    def apply_chat_template(self, messages, **_):
        return {"input_ids": list(json.dumps(messages))}


def batch_of(name, mode, texts, **columns):
    row = {"task_id": name, "overlay_id": None, "effort": "low", "verifier_version": 1}
    row |= {"lambda": 20.0, "mode": mode, "tokens": 300, "reply_tokens": 200, "prompts": []}
    return {key: [each] * len(texts) for key, each in row.items()} | {
        "completions": [[{"role": "assistant", "content": text}] for text in texts],
        "completion_ids": [[*map(ord, text), 0] for text in texts],
        "trainer_state": SimpleNamespace(global_step=7),
        **columns,
    }


def test_the_reward_function_holds_each_reply_to_its_own_budget(workspace):
    texts = [adding(1), adding(2), " " * 199 + "\0" + adding(1)]
    with workspace.gym(base="base") as gym:
        rewards = Reward(gym, "r", Letters())(**batch_of("Add/1", "one-reply", texts))
    cost = (2 + 10 * (len(texts[0]) + 1)) / 1e6
    assert rewards == pytest.approx([1 - 20 * cost, -20 * cost, -20 * 2002 / 1e6])
    query = (
        "select checkpoint, count(distinct group_id), count_if(truncated) from rollouts group by 1"
    )
    assert rows(workspace, query) == [("r/7", 1, 1)]


def test_the_environment_runs_tools_and_only_sampled_tokens_are_trained_on(grown, bwrap, tmp_path):
    workspace = priced(grown, tmp_path / "workspace")
    problem = problem_of(workspace, "kind = 'repair'")
    masks = [[1, 1, 0, 0, 0, 1], [1] * 150 + [0] + [1] * 151]
    with workspace.gym(base="base") as gym:
        reward = Reward(gym, "r", Letters())
        both = [reward.environment(), reward.environment()]
        batch = batch_of(problem.task.task_id, "agent", ["Done."] * 2, environments=both)
        batch |= {"tool_mask": masks, "completion_ids": masks, "prompt_ids": [[9] * 10] * 2}
        fix = applying(problem.task.reference_patch)
        for environment, messages in zip(both, batch["completions"], strict=True):
            environment.reset(**{k: v[0] for k, v in batch.items() if isinstance(v, list)})
            messages.insert(0, {"role": "assistant", "tool_calls": calling("shell", command=fix)})
            assert asyncio.run(environment.shell(fix)) == "[Exit status 0.]"
        within, beyond = reward(**batch)
    assert within == pytest.approx(1 - 20 * (10 + 15 + 10 * 3) / 1e6)
    assert beyond < 0
    assert value(workspace, "select min(trainable_tokens) from rollouts") == 3
    query = "select prompt_token_ids from calls where completion_tokens = 1"
    assert rows(workspace, query) == [([9] * 10 + masks[0][:5],)]


def test_what_a_policy_says_beside_its_calls_counts_though_trl_hands_on_only_the_calls(
    varied, bwrap, tmp_path
):
    workspace = priced(varied, tmp_path / "workspace")
    task = problem_of(workspace, "kind = 'question'").task
    calls = [calling("nothing"), calling("read", path=".", start=None), calling("finish")]
    said = [
        {"role": "assistant", "content": "My plan.", "tool_calls": calls[0] + calls[1]},
        {"role": "assistant", "content": task.reference_text, "tool_calls": calls[2]},
        {"role": "assistant", "content": "It goes on and on after the end. " * 20},
    ]
    with workspace.gym(base="base") as gym, served(gym) as url:
        reward = Reward(Client(url), "r", Letters())
        both = [reward.environment(), reward.environment()]
        batch = batch_of(task.task_id, "agent", [""] * 2, environments=both, completions=[said] * 2)
        mask = [1, 0, 1, 0, *[1] * 400]
        batch |= {"tool_mask": [mask] * 2, "completion_ids": [mask] * 2, "prompt_ids": [[9]] * 2}
        for environment in both:
            environment.reset(**{k: v[0] for k, v in batch.items() if isinstance(v, list)})
        gym.call("abandon", {"episode_id": both[1]._episode.id})  # as a restart would
        for environment in both:
            asyncio.run(environment.read("."))
            asyncio.run(environment.finish())
        assert reward(**batch)[1] is None
    assert reward.scores[0].success
    assert rows(workspace, "select turn, tool, thought from steps order by step") == [
        (1, "read", "My plan."),
        (2, "finish", task.reference_text),
    ]
