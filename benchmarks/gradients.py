"""Measures how a rollout's gradient grows with its length, and what each baseline gains from it.

    .venv/models/bin/python benchmarks/gradients.py FOLDER MBPP_FILE [PROMPTS]

It resumes from what the folder holds. The workspace there grades the replies and gives the rewards.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gradient_analysis import report
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROLLOUTS, TOKENS, TEMPERATURE = 14, 256, 0.7
SKETCH = 65_537  # a prime, so that no column of a matrix folds onto itself
HERE = Path(__file__).resolve().parent


def taskmill(*arguments: object) -> None:
    program = [HERE.parent / ".venv/bin/python", HERE / "gradient_rewards.py"]
    subprocess.run([*program, *map(str, arguments)], check=True)


class SharedPrompt:
    """Attention for sampling, with one copy of the prompt's keys and values for all replies.

    On a CPU, `generate` spends most of its time copying them.
    """

    def __init__(self) -> None:
        self.prompt: dict[int, torch.Tensor] = {}
        self.own: dict[int, torch.Tensor] = {}
        self.length = 0

    def __call__(self, module: Any, query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Any:
        layer, new = module.layer_idx, torch.stack([key, value]).float()
        batch, heads, _, size = key.shape
        if layer not in self.prompt:
            self.prompt[layer] = new[:, 0]
            self.own[layer] = torch.empty(2, ROLLOUTS, heads, TOKENS, size)
            mixed = scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
            return mixed.transpose(1, 2), None
        self.own[layer][:, :, :, self.length] = new[:, :, :, 0]
        prompt, own = self.prompt[layer], self.own[layer][:, :, :, : self.length + 1]
        asked = query.float().reshape(batch, heads, -1, size) * module.scaling
        scores = [torch.einsum("bhqd,htd->bhqt", asked, prompt[0]), asked @ own[0].mT]
        early, late = torch.cat(scores, -1).softmax(-1).tensor_split([prompt.shape[2]], -1)
        mixed = torch.einsum("bhqt,htd->bhqd", early, prompt[1]) + late @ own[1]
        return mixed.reshape(batch, 1, -1, size).to(query.dtype), None


class Policy:
    """The softmax at TEMPERATURE with nothing cut off, both in sampling and in the gradient."""

    def __init__(self) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
        self.model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16).eval()
        torch.manual_seed(0)
        self.signs = [
            torch.randint(2, (p.numel(),), dtype=p.dtype) * 2 - 1 for p in self.model.parameters()
        ]

    @torch.no_grad()
    def sample(self, prompt: list[int]) -> tuple[list[list[int]], list[float]]:
        """The replies, and their log-probabilities."""
        AttentionInterface.register("shared", attention := SharedPrompt())
        self.model.set_attn_implementation("shared")
        logits = self.model(torch.tensor([prompt]), logits_to_keep=1, use_cache=False).logits
        logits, going = logits.expand(ROLLOUTS, -1, -1), torch.arange(ROLLOUTS)
        replies, totals = [[] for _ in range(ROLLOUTS)], torch.zeros(ROLLOUTS)
        for position in range(len(prompt), len(prompt) + TOKENS):
            chances = (logits[:, -1].float() / TEMPERATURE).softmax(-1)
            shares = chances.cumsum(-1)
            tokens = torch.searchsorted(shares, torch.rand(len(going), 1) * shares[:, -1:])
            totals[going] += chances.gather(1, tokens)[:, 0].log()
            for index, token in zip(going.tolist(), tokens[:, 0].tolist(), strict=True):
                replies[index].append(token)
            if not len(kept := (tokens[:, 0] != self.tokenizer.eos_token_id).nonzero()[:, 0]):
                break
            if len(kept) < len(going):
                attention.own = {layer: own[:, kept] for layer, own in attention.own.items()}
            going, at = going[kept], torch.tensor([[position]])
            logits = self.model(tokens[kept], position_ids=at, use_cache=False).logits
            attention.length += 1
        self.model.set_attn_implementation("sdpa")
        return replies, totals.tolist()

    def score(self, prompt: list[int], reply: list[int], sampled: float) -> np.ndarray:
        """A count sketch of the gradient of the reply's log-probability.

        The gradient has 135 million numbers. Sketches keep its inner products without bias, to
        about half a percent of the product of the norms.
        """
        ids = torch.tensor([prompt + reply[:-1]])
        logits = self.model(ids, logits_to_keep=len(reply), use_cache=False).logits[0].float()
        logprob = (logits / TEMPERATURE).log_softmax(-1)[range(len(reply)), reply].sum()
        assert abs(logprob.item() - sampled) < 0.4 * len(reply) ** 0.5, "Not the sampler's policy."
        sketch, parts = (
            torch.zeros(SKETCH),
            torch.autograd.grad(logprob, [*self.model.parameters()]),
        )
        for part, signs in zip(parts, self.signs, strict=True):
            for row in part.flatten().mul_(signs).split(SKETCH):
                sketch[: len(row)] += row
        return sketch.numpy()

    def measure(self, messages: list[dict[str, str]]) -> list[dict[str, Any]]:
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        replies, logprobs = self.sample(ids := list(prompt["input_ids"]))
        sketches = np.array(
            [self.score(ids, *one) for one in zip(replies, logprobs, strict=True)], float
        )
        return [
            {
                "text": self.tokenizer.decode(reply, skip_special_tokens=True),
                "prompt_tokens": len(ids),
                "output_tokens": len(reply),
                "products": products.tolist(),
            }
            for reply, products in zip(replies, sketches @ sketches.T, strict=True)
        ]


def main(place: str, tasks: str, count: str = "14") -> None:
    folder, policy = Path(place), None
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    if not (folder / "prompts.json").exists():
        taskmill("prompts", folder, tasks, count, TOKENS)
    for number, prompt in enumerate(json.loads((folder / "prompts.json").read_text())):
        if not (path := folder / f"{number}.json").exists():
            policy = policy or Policy()
            torch.manual_seed(number + 1)
            path.write_text(json.dumps(policy.measure(prompt["messages"])))
            print(f"{prompt['task']}: {time.process_time():.0f} s", file=sys.stderr, flush=True)
    if not (folder / "rewards.json").exists():
        taskmill("rewards", folder)
    report(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
