# pyright: reportMissingImports=false, reportAttributeAccessIssue=false
"""TRL's GRPOTrainer on an export: `python -m taskmill.adapters.grpo --help`."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import trl
from datasets import load_dataset
from transformers import AutoTokenizer

from .client import Client, ServiceError
from .gym import Gym
from .trl import Reward

_AGENT_TOKENS = 32_768  # of replies and tool results together


class GRPOTrainer(trl.GRPOTrainer):
    """Beyond TRL's own, it has taskmill's advantages, and stores token ids and logprobs."""

    def __init__(
        self,
        model: Any,
        *,
        gym: Gym,
        run: str,
        processing_class: Any,
        train_dataset: Any,
        baseline: str = "length",
        keep_failed_groups: bool = False,
        **options: Any,
    ) -> None:
        if baseline not in ("length", "mean"):
            raise ValueError(f"The baseline is `length` or `mean`, and not {baseline!r}.")
        self._reward = Reward(gym, run, processing_class)
        self._baseline, self._keeps_failed = baseline, keep_failed_groups
        if next(iter(train_dataset))["mode"] == "agent":
            options["environment_factory"] = self._reward.environment
        options |= {"processing_class": processing_class, "train_dataset": train_dataset}
        super().__init__(model, reward_funcs=self._reward, **options)

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        result = super()._generate(prompts)
        prompt_ids, ids, tool_mask, _, logprobs, candidates, columns = result[:7]
        lengths = [len(each) for each in ids]
        for at, row in enumerate(self._rows):
            if row["mode"] != "agent":
                for each in filter(None, (ids, logprobs, candidates)):
                    each[at] = each[at][: min(row["tokens"], row["reply_tokens"])]
        columns["is_cut"] = [len(each) < n for each, n in zip(ids, lengths, strict=True)]
        columns |= {"prompt_ids": prompt_ids, "tool_mask": tool_mask, "sampled_logprobs": logprobs}
        return result

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        self._rows = [dict(row) for row in inputs]
        batch = super()._generate_and_score_completions(self._rows)
        mask = batch["completion_mask"] * batch.get("tool_mask", 1)
        every = self._advantages(mask.sum(dim=1))
        first = self.accelerator.process_index * len(inputs)
        batch["advantages"] = every[first : first + len(inputs)]
        logged = self._logs["advantages"]
        for _ in range(min(len(every), len(logged))):
            logged.pop()
        logged.extend(every.tolist())
        if "sampling_per_token_logps" in batch:
            self._send_logprobs(batch, mask.bool())
        return batch

    def _advantages(self, lengths: torch.Tensor) -> torch.Tensor:
        """Of all processes' rollouts, since a group may be spread over several."""
        own = [(s.reward or 0, s.reward is not None, bool(s.success)) for s in self._reward.scores]
        table = torch.tensor(own, dtype=torch.float32, device=lengths.device)
        table = self.accelerator.gather(torch.cat([table, lengths[:, None].float()], dim=1))
        size = self.num_generations if self.model.training else self.num_generations_eval
        rewards, known, solved, weights = table.view(-1, size, 4).unbind(dim=2)
        weights = known * weights if self._baseline == "length" else known
        baseline = (rewards * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(1)
        counts = known if self._keeps_failed else known * (known * solved).amax(1, keepdim=True)
        return ((rewards - baseline) * counts).flatten()

    def _send_logprobs(self, batch: dict[str, Any], mask: torch.Tensor) -> None:
        if (logprobs := batch.get("old_per_token_logps")) is None:
            with torch.no_grad():
                logprobs = self._get_per_token_logps_and_entropies(
                    self.model,
                    torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                    torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1),
                    mask.size(1),
                    batch_size=self.args.per_device_train_batch_size,
                    sampling_mask=batch.get("sampling_mask"),
                )[0]
        places = {s.rollout_id: at for at, s in enumerate(self._reward.scores) if s.rollout_id}
        trainer, sampled = (
            {name: values[at][mask[at]].tolist() for name, at in places.items()}
            for values in (logprobs, batch["sampling_per_token_logps"])
        )
        self._reward.gym.send_logprobs(self._reward.run, self.state.global_step, trainer, sampled)


@dataclass
class Arguments:
    export: str = field(metadata={"help": "A folder that `taskmill export trl` wrote."})
    model: str = field(metadata={"help": "A model's name or folder."})
    run: str = field(metadata={"help": "The name under which episodes are stored."})
    rows: str | None = field(default=None, metadata={"choices": ["grpo", "grpo_agent"]})
    url: str | None = field(default=None, metadata={"help": "Of `taskmill serve`."})
    baseline: str = field(default="length", metadata={"choices": ["length", "mean"]})
    keep_failed_groups: bool = False


def main() -> None:
    parser = trl.TrlParser((Arguments, trl.GRPOConfig))
    parser.set_defaults(max_completion_length=None)
    own, config = parser.parse_args_and_config()
    try:
        manifest = json.loads(Path(own.export, "manifest.json").read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"{own.export} is not an export ({error}). Make one with `taskmill export trl`.")
    present = [name for name in ("grpo", "grpo_agent") if manifest["rows"].get(name)]
    if len(chosen := [name for name in present if own.rows in (None, name)]) != 1:
        sys.exit(f"Choose --rows among what the export has: {', '.join(present) or 'neither'}.")
    rows = load_dataset(own.export, chosen[0], split="train")
    if config.max_completion_length is None:
        longest = max(map(min, rows["tokens"], rows["reply_tokens"]))
        config.max_completion_length = longest if chosen == ["grpo"] else _AGENT_TOKENS
    if config.max_tool_calling_iterations is None:
        config.max_tool_calling_iterations = max(rows["turns"])
    if manifest["options"]["mix"]:
        config.shuffle_dataset = False  # or its phases would be lost
    try:
        (gym := Client(own.url)).terms()
        trainer = GRPOTrainer(
            own.model,
            gym=gym,
            run=own.run,
            args=config,
            processing_class=AutoTokenizer.from_pretrained(own.model, padding_side="left"),
            train_dataset=rows,
            baseline=own.baseline,
            keep_failed_groups=own.keep_failed_groups,
        )
        trainer.train(resume_from_checkpoint=config.resume_from_checkpoint)
    except ServiceError as error:
        sys.exit(f"taskmill: {error}")


if __name__ == "__main__":
    main()
