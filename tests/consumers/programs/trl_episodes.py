"""Runs under TRL's interpreter: one step of GRPO on a tiny model whose replies are scripted."""

import json
import sys

import torch
import trl
from datasets import load_dataset
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from trl.chat_template_utils import qwen3_chat_template

from taskmill.adapters import Client
from taskmill.adapters.grpo import GRPOTrainer
from taskmill.adapters.trl import Reward

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
given = json.load(sys.stdin)
tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
tokenizer.chat_template = qwen3_chat_template
small = {"num_hidden_layers": 1, "hidden_size": 36, "intermediate_size": 32, "head_dim": 4}
model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(MODEL, **small)).float()
turns, seen = iter(given["turns"]), {}


class Scripted:
    def _generate_single_turn(self, prompt_ids, *_, **__):
        ids = [tokenizer.encode(text + tokenizer.eos_token) for text in next(turns)]
        logprobs = []
        for prompt, reply in zip(prompt_ids, ids, strict=True):
            with torch.no_grad():
                logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
            own = logits.log_softmax(-1)[range(len(reply)), reply]
            logprobs.append((own + given["gap"]).tolist())
        return ids, logprobs, None

    def _generate_and_score_completions(self, inputs):
        batch = super()._generate_and_score_completions(inputs)
        seen["advantages"] = batch["advantages"].tolist()
        return batch


rows = load_dataset(given["export"], given["rows"], split="train")
rows = rows.filter(lambda row: row["task_id"] == given["task"] and not row["overlay_id"])
size = len(given["turns"][0])
config = trl.GRPOConfig(
    output_dir=given["output"],
    max_steps=1,
    num_generations=size,
    per_device_train_batch_size=size,
    max_completion_length=1500,
    use_cpu=True,
    bf16=False,
    report_to="none",
    save_strategy="no",
)
options = {"args": config, "processing_class": tokenizer, "train_dataset": rows}
if given["trainer"] == "ours":
    kind = type("Trainer", (Scripted, GRPOTrainer), {})
    options |= {"gym": Client(given["url"]), "run": "r"}
else:
    kind, reward = (
        type("Trainer", (Scripted, trl.GRPOTrainer), {}),
        Reward(Client(given["url"]), "r", tokenizer),
    )
    options["reward_funcs"] = reward
    options |= {"environment_factory": reward.environment} if given["rows"] == "grpo_agent" else {}
kind(model, **options).train()
seen["tokens"] = [[len(tokenizer.encode(text)) + 1 for text in turn] for turn in given["turns"]]
print(json.dumps(seen))
