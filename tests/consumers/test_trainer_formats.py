"""The exports for trainers, opened by TRL, verl, Harbor and `datasets`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from exported import read, sample_models
from helpers import CHECKOUT, copy_of

QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


@pytest.fixture(scope="module")
def modelled(once, adders):
    return once("modelled", lambda root: sample_models(adders, root))


def opened(interpreter, format, folder):
    program = Path(__file__).parent / "programs/open_exports.py"
    caches = {
        "HF_HOME": CHECKOUT / ".venv/models/hub",
        "HF_DATASETS_CACHE": folder.parent / "cache",
    }
    done = subprocess.run(
        [CHECKOUT / f".venv/{interpreter}/bin/python", program, format, folder],
        env={**os.environ, **QUIET, **caches},
        cwd=folder.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_trls_three_trainers_each_take_a_step_on_their_rows(modelled, tmp_path):
    folder = modelled.export("trl", tmp_path / "export").folder
    found = opened("models", "trl", folder)
    assert (found["steps"], len(found["sft"]), len(found["pairs"])) == ([1, 1, 1], 6, 3)
    for row in found["sft"]:
        assert "def add(x)" in row["learnt"]
        assert "Add " not in row["learnt"]
        assert ("<tools>" in row["text"]) == (row["checkpoint"] == "agent")
    agent = next(row for row in found["sft"] if row["checkpoint"] == "agent")
    assert '{"name": "read", "arguments": {"path": "solution.py"}}' in agent["learnt"]
    assert "<tool_response>" in agent["text"]
    assert "<tool_response>" not in agent["learnt"]
    for pair in found["pairs"]:
        assert pair["prompt"].endswith("<|im_start|>assistant\n")
        assert ("return 0" in pair["chosen"], "return 0" in pair["rejected"]) == (False, True)
    first = [[r["task_id"], r["effort"], r["lambda"], r["position"]] for r in read(folder, "grpo")]
    assert found["rewarded"] == [first[0], first[0], first[1], first[1]]


def test_verls_dataset_loads_and_batches_every_row(sampled, tmp_path):
    folder = copy_of(sampled, tmp_path / "workspace").export("verl", tmp_path / "export").folder
    found, written = opened("verl", "verl", folder), read(folder, "train")
    assert found["index"] == list(range(90))
    assert set(found["agent_name"]) == {"taskmill"}
    assert found["raw_prompt"] == [row["prompt"] for row in written]
    assert [m["ground_truth"] for m in found["reward_model"]] == [r["task_id"] for r in written]
    for info, row in zip(found["extra_info"], written, strict=True):
        assert info == {name: row["position" if name == "index" else name] for name in info}
    assert sum(info["overlay_id"] is not None for info in found["extra_info"]) == 30


@pytest.mark.parametrize("name, count", [("modelled", 12), ("sampled", 90)])
def test_harbor_validates_every_trajectory(request, tmp_path, name, count):
    workspace = copy_of(request.getfixturevalue(name), tmp_path / "workspace")
    options = {"include_search": True, "keep_failed_groups": True}
    found = opened(
        "harbor", "atif", workspace.export("atif", tmp_path / "export", **options).folder
    )
    assert list(found.values()) == [[True, []]] * count


@pytest.mark.parametrize("format", ["hf", "verl", "rollouts", "specforge"])
def test_datasets_opens_every_table_by_its_name(modelled, tmp_path, format):
    from datasets import load_dataset

    made = modelled.export(format, tmp_path / "export")
    for name, count in made.rows.items():
        if count:
            loaded = load_dataset(
                str(made.folder), name, split="train", cache_dir=tmp_path / "cache"
            )
            assert [row["position"] for row in loaded] == list(range(count))
