"""A real model behind a real server, and a real harness. `make test-models` installs them."""

import contextlib
import json
import os
import socket
import subprocess

import httpx
import pytest
from helpers import CHECKOUT, NUMBERS, adder, copy_of, eventually, problem_of, rows, saved, taskmill
from model_server import ModelServer, call, script

MODELS = CHECKOUT / ".venv/models"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLED = {"generation_config": json.dumps({"do_sample": True})}


def answers(url):
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    url, log = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("server") / "log"
    command = [MODELS / "bin/transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", port]
    command += ["--device", "cpu", "--dtype", "float32"]
    variables = {**os.environ, "HF_HOME": str(MODELS / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=variables, stdout=output, stderr=output) as server,
    ):
        try:
            eventually(lambda: server.poll() is not None or answers(f"{url}/health"), 600)
            assert answers(f"{url}/health"), log.read_text()
            yield f"{url}/v1"
        finally:
            server.terminate()


@pytest.mark.parametrize(("kind", "prompts"), [("function", 3), ("repair", 2)])
def test_a_served_model_yields_stored_and_graded_rollouts(
    grown, bwrap, endpoint, tmp_path, kind, prompts
):
    workspace = copy_of(grown, tmp_path / "workspace")
    workspace.import_tasks(saved(tmp_path / "adders.jsonl", *map(adder, (1, 2, 3))))
    workspace.add_checkpoint(
        "smol",
        endpoint=endpoint,
        model=MODEL,
        tools="text",  # its chat template has no place for tools
        sampling=SAMPLED,
        efforts=["low:turns=3,reply_tokens=120"],
        prompt_price=0.01,
        output_price=0.05,
    )
    result = workspace.rollout("smol", kinds=[kind], prompts=prompts, group_size=3, concurrency=3)
    print(f"\n{kind}: {result.verdicts}")
    assert (result.new, result.complete) == (3 * prompts, True), result
    known = "select distinct trainable_tokens > 0, cost > 0, advantage is not null from advantages"
    assert rows(workspace, known) == [(True, True, True)]
    # This server gives no ids, and none are made up.
    assert rows(workspace, "select distinct prompt_tokens > 0, token_ids from calls") == [
        (True, None)
    ]
    assert len(rows(workspace, "select distinct messages from transcripts")) > prompts


def test_mini_swe_agent_on_a_checkout_gives_a_rollout_that_is_graded(grown, bwrap, tmp_path):
    """It runs commands with no sandbox, so they come from a script and not from a model."""
    workspace, folder = copy_of(grown, tmp_path / "workspace"), tmp_path / "tree"
    task = problem_of(workspace, f"shape = 'one_site' and path = '{NUMBERS}'").task
    shown = workspace.checkout(task.task_id, folder)
    commands = [
        f"cat {NUMBERS}",
        f"git apply <<'END'\n{task.reference_patch.decode()}END",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff",
    ]
    trajectory = tmp_path / "run.traj.json"
    with ModelServer(script(*(call("bash", command=command) for command in commands))) as server:
        variables = {
            "OPENAI_API_BASE": server.url,
            "OPENAI_API_KEY": "none",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_CONFIGURED": "1",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "MSWEA_GLOBAL_CONFIG_DIR": str(tmp_path),
        }
        options = [
            "-m",
            "openai/m",
            "-t",
            shown.prompt,
            "-o",
            trajectory,
            "-y",
            "--exit-immediately",
        ]
        command = [MODELS / "bin/mini", *options]
        variables = os.environ | variables
        ran = subprocess.run(command, cwd=folder, env=variables, input=b"", capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    done = taskmill("import", trajectory, "--checkpoint", "mini", "-w", workspace.root)
    assert done.returncode == 0, done.stderr
    found = "select task_id, origin, turns, trainable_tokens, success from graded_rollouts"
    assert rows(workspace, found) == [(task.task_id, "mini-swe-agent", 3, 15, True)]
    labels = rows(workspace, "select label from steps order by step")
    assert labels == [("explore",), ("edit",), ("final_message",)]
