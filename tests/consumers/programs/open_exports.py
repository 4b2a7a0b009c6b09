"""Opens an export with its consumer's own code, and prints what that made of it."""

import json
import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def trl(folder):
    from datasets import load_dataset
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
    from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
    from trl import __file__ as installed

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = (Path(installed).parent / "chat_templates/qwen3.jinja").read_text()
    small = {"num_hidden_layers": 1, "hidden_size": 18, "intermediate_size": 16, "head_dim": 2}
    common = {"output_dir": "output", "use_cpu": True, "bf16": False, "report_to": "none"}
    common |= {"max_steps": 1, "save_strategy": "no", "gradient_checkpointing": False}

    def model():
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(MODEL, **small))

    def given(name):
        dataset = load_dataset(folder, name, split="train")
        return {"train_dataset": dataset, "processing_class": tokenizer}

    def reward(completions, task_id, effort, **columns):
        rewarded.extend(zip(task_id, effort, columns["lambda"], columns["position"], strict=True))
        return [float(len(completion[0]["content"])) for completion in completions]

    in_order = {"max_length": None, "train_sampling_strategy": "sequential"}
    in_order["per_device_train_batch_size"] = 1
    options = SFTConfig(**common, **in_order, assistant_only_loss=True)
    sft = SFTTrainer(model(), args=options, **given("sft"))
    dpo = DPOTrainer(model(), model(), args=DPOConfig(**common, **in_order), **given("preferences"))
    sampling = {"num_generations": 2, "per_device_train_batch_size": 4, "max_completion_length": 4}
    options, rewarded = GRPOConfig(**common, **sampling, shuffle_dataset=False), []
    grpo = GRPOTrainer(model(), reward, args=options, **given("grpo"))
    return {
        "steps": [trainer.train().global_step for trainer in (sft, dpo, grpo)],
        "sft": [
            {
                "checkpoint": row["checkpoint"],
                "text": tokenizer.decode(row["input_ids"]),
                "learnt": tokenizer.decode([n for n in row["labels"] if n != -100]),
            }
            for row in sft.train_dataset
        ],
        "pairs": [
            {
                side: tokenizer.decode(row[f"{side}_ids"])
                for side in ("prompt", "chosen", "rejected")
            }
            for row in dpo.train_dataset
        ],
        "rewarded": rewarded,
    }


def verl(folder):
    from omegaconf import OmegaConf
    from transformers import AutoTokenizer
    from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

    config = OmegaConf.create({"max_prompt_length": 8192, "filter_overlong_prompts_workers": 1})
    dataset = RLHFDataset(f"{folder}/train.parquet", AutoTokenizer.from_pretrained(MODEL), config)
    batch = collate_fn([dataset[number] for number in range(len(dataset))])
    names = ("raw_prompt", "agent_name", "reward_model", "extra_info", "index")
    return {name: batch[name].tolist() for name in names}


def atif(folder):
    from harbor.utils.trajectory_validator import TrajectoryValidator

    found = {}
    for path in sorted(Path(folder).glob("trajectories/*.json")):
        validator = TrajectoryValidator()
        found[path.stem] = [validator.validate(path), validator.get_errors()]
    return found


if __name__ == "__main__":
    print("\n" + json.dumps({"trl": trl, "verl": verl, "atif": atif}[sys.argv[1]](sys.argv[2])))
