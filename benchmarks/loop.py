"""Closes the loop on a real model, with nothing but taskmill's commands: `make loop`.

It imports `function` tasks, exports them, trains SmolLM2 by TRL's GRPO against `taskmill serve`,
hardens the verifiers on the stored episodes, and exports again.
"""

import argparse
import gzip
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

TASKMILL = Path(sys.executable).with_name("taskmill")
MODELS = Path(__file__).parents[1] / ".venv/models"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = "[split]\nheld_out = 0.0\n\n[harden]\nlook_ahead = false\n"
GRPO = """--num_generations 8 --per_device_train_batch_size 4 --gradient_accumulation_steps 4
--learning_rate 1e-5 --temperature 0.7 --use_cpu --bf16 False --activation_checkpointing False
--save_only_model --logging_steps 1 --report_to none --disable_tqdm True"""
STEPS = """select step, episodes, unrewarded, round(solve_rate, 3) as solve_rate,
round(mean_reward, 3) as mean_reward from training_health order by step"""
FLIPS = """select w.outcome as given, g.outcome as now, count(*) as episodes
from given_rewards w join graded_rollouts g using (rollout_id) group by all order by all"""
VERSIONS = "select task_id, verifier_version from tasks where status = 'admitted'"


def run(*command: object, **options: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    print(f"\n$ {shlex.join([Path(words[0]).name, *words[1:]])}", flush=True)
    return subprocess.run(words, check=True, text=True, **options)


def easiest(source: Path, count: int) -> str:
    """Those with the shortest references, so that so small a model solves some."""
    with (gzip.open if source.suffix == ".gz" else open)(source, "rt") as file:
        lines = sorted(file, key=lambda line: len(json.loads(line)["canonical_solution"]))
    return "".join(lines[:count])


def train(export: Path, output: Path, steps: int) -> None:
    command = [TASKMILL, "serve", "--manifest", export, "--port", "0"]
    print(f"\n$ taskmill serve --manifest {export} --port 0 &", flush=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = service.stdout.readline().split()[-1]
            run(
                *(MODELS / "bin/python", "-m", "taskmill.adapters.grpo", "--export", export),
                *("--url", url, "--model", MODEL, "--run", "smol", "--output_dir", output),
                *("--max_steps", steps, "--save_steps", steps // 2, *GRPO.split()),
                env={**os.environ, "HF_HOME": str(MODELS / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"},
            )
        finally:
            service.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="MBPP or HumanEval, as EvalPlus has them")
    parser.add_argument("--folder", type=Path, default=Path("loop"), help="a new folder")
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--steps", type=int, default=8)
    given = parser.parse_args()
    folder, chosen = given.folder, easiest(given.tasks, given.count)
    (workspace := folder / "workspace").mkdir(parents=True)
    os.environ["TASKMILL_WORKSPACE"] = str(workspace)
    (workspace / "taskmill.toml").write_text(SETTINGS)
    (folder / "tasks.jsonl").write_text(chosen)

    run(TASKMILL, "import", folder / "tasks.jsonl")
    prices = ("--prompt-price", 3, "--output-price", 15)
    efforts = ("--effort", "low:tokens=96", "--effort", "medium:tokens=192")
    run(TASKMILL, "checkpoint", "add", "smol", *prices, *efforts)
    export = (TASKMILL, "export", "trl", "--base", "smol", "--effort", "low", "--effort", "medium")
    run(*export, "-o", folder / "first")
    train(folder / "first", folder / "checkpoints", given.steps)
    run(TASKMILL, "sql", STEPS)
    run(TASKMILL, "harden")
    run(TASKMILL, "sql", FLIPS)
    run(*export, "-o", folder / "second")

    listed = run(TASKMILL, "sql", "--json", VERSIONS, stdout=subprocess.PIPE).stdout
    current = {row["task_id"]: row["verifier_version"] for row in json.loads(listed)}
    first, second = (
        json.loads((folder / name / "manifest.json").read_text())["verifiers"]
        for name in ("first", "second")
    )
    saved = sorted(path.parent.name for path in folder.glob("checkpoints/*/model.safetensors"))
    print(f"\nSaved: {', '.join(saved)}.")
    print(
        f"Verifiers that changed: {sum(first[t] != v for t, v in second.items())} of {len(second)}."
    )
    print(f"The second export has the current verifiers: {second == current}.")
    sys.exit(second != current or len(saved) < 2)


if __name__ == "__main__":
    main()
