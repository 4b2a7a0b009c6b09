"""Runs under verl's interpreter: its agent-loop worker on an export, with scripted replies."""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
import verl
from hydra import compose, initialize_config_dir
from verl import DataProto
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.trainer.ppo.core_algos import get_adv_estimator_fn
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.workers.rollout.replica import TokenOutput

given = json.load(sys.stdin)
overrides = [
    f"hydra.searchpath=[file://{Path(verl.__file__).parent / 'trainer/config'}]",
    f"taskmill.export={given['export']}",
    f"taskmill.url={given['url']}",
    "trainer.experiment_name=r",
    "actor_rollout_ref.model.path=HuggingFaceTB/SmolLM2-135M-Instruct",
    "+actor_rollout_ref.model.override_config.attn_implementation=eager",
]
with initialize_config_dir(given["export"], version_base=None):
    config = compose("taskmill", overrides)
validate_config(config, need_reference_policy(config), need_critic(config))
config.actor_rollout_ref.model.custom_chat_template = given["template"]


class Server:
    """Each episode takes the next script."""

    def __init__(self):
        self.scripts, self.taken, self.prompts = iter(given["scripts"]), {}, {}

    async def generate(self, request_id, prompt_ids, sampling_params):
        if request_id not in self.taken:
            self.taken[request_id] = iter(next(self.scripts))
        ids = worker.tokenizer.encode(next(self.taken[request_id]) + worker.tokenizer.eos_token)
        ids = ids[: sampling_params["max_tokens"]]
        extras = {"global_steps": 4, "spec_num_draft_tokens": 10, "spec_num_accepted_tokens": 7}
        return TokenOutput(token_ids=ids, log_probs=[-0.5] * len(ids), extra_fields=extras)


async def main():
    global worker
    worker = AgentLoopWorker(config, Server())
    data = RLHFDataset(config.data.train_files, worker.tokenizer, config.data)
    row = next(r for r in data if r["task_id"] == given["task"] and not r["overlay_id"])
    batch = DataProto.from_single_dict(collate_fn([row] * len(given["scripts"])))
    batch.non_tensor_batch["uid"] = np.array(["one"] * len(batch), dtype=object)
    result = await worker.generate_sequences(batch)
    mask, scores = result.batch["response_mask"], result.batch["rm_scores"]
    estimate = get_adv_estimator_fn(config.algorithm.adv_estimator)
    advantages = estimate(scores, mask, batch.non_tensor_batch["uid"])[0][:, 0]
    found = zip(
        result.non_tensor_batch["taskmill_rollout_id"],
        scores.sum(1).tolist(),
        advantages.tolist(),
        [
            ids[kept.bool()].tolist()
            for ids, kept in zip(result.batch["responses"], mask, strict=True)
        ],
        strict=True,
    )
    print(json.dumps(list(found)))


asyncio.run(main())
