"""Time and peak memory of importing and exporting rollouts with transcripts, at two sizes.

    python benchmarks/rollout_files.py [--sizes 10000 100000] [--base WORKSPACE] [--only STEP]...

The tasks are real: 20 of toolz's, or of the given workspace, which is copied. The rollouts are made
up, in groups of eight, with transcripts of about 10 kB whose words and code are drawn from Python's
own library. Every rollout submits its task's reference or nothing, so 40 patches are graded at
either size: the cost of sandboxes is not what is measured here.

They are imported from one JSONL file in taskmill's own format, and into another workspace from a
folder of mini-swe-agent's trajectories, which is written after the first is deleted. In the JSONL
file one group in ten has token ids and logprobs, which are eight times the size of its transcripts.
Only those reach the `rollouts` export. The quality gate, which an export passes first, is measured
apart as `validate`. It takes about 40 minutes.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from made_up_pool import Texts
from measuring import PROGRAM, Cost, measured, table

SOURCE, TASKS, GROUP = "pypi:toolz==1.0.0", 20, 8
EXPORTS = ("rollouts", "hf", "trl", "atif", "specforge", "warehouse")
STEPS = ("jsonl", "again", "validate", *EXPORTS, "folder")
TITLES = {
    "jsonl": "`import`, one JSONL file",
    "again": "The same again, which stores nothing",
    "validate": "`validate`",
    "folder": "`import`, a file for each rollout",
}
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
Attempt = tuple[int, dict, str, list[dict]]  # its group, task, patch and messages


def ask(root: Path, query: str) -> list[dict]:
    return json.loads(subprocess.check_output([PROGRAM, "sql", "-w", root, query, "--json"]))


def command(texts: Texts) -> str:
    path, name, line = f"src/{texts.words(1)}.py", texts.words(2, "_"), texts.chance.randint(1, 900)
    return texts.chance.choice([
        f"sed -n '{line},{line + 60}p' {path}",
        f"grep -rn '{name}' src | head -50",
        f"cat {path}",
        f"python -m pytest -q tests -k {name} 2>&1 | tail -60",
        f"sed -i '{line}s/{name}/{texts.words(1)}/' {path} && git diff",
    ])  # fmt: skip


def conversation(texts: Texts, statement: str, kilobytes: int) -> list[dict]:
    messages = [
        {"role": "system", "content": "You mend bugs."},
        {"role": "user", "content": statement},
    ]
    size, wanted = len(statement), kilobytes * texts.chance.randint(630, 1200)
    for turn in map(str, count()):
        is_last = size >= wanted
        arguments = json.dumps({"command": SUBMIT if is_last else command(texts)})
        call = {
            "id": turn,
            "type": "function",
            "function": {"name": "bash", "arguments": arguments},
        }
        reply = {"role": "assistant", "content": texts.words(30), "tool_calls": [call]}
        output = "" if is_last else texts.code(kilobytes * texts.chance.randint(10, 90) // 30)
        said = [reply, {"role": "tool", "tool_call_id": turn, "content": output}]
        messages, size = messages + said, size + len(json.dumps(said))
        if is_last:
            break
    return messages


def calls(messages: list[dict], with_ids: bool) -> Iterator[dict]:
    """Four characters stand for a token."""
    ids = list[int]()
    for message in messages:
        text = message["content"].encode()
        starts = range(0, len(text), 4)
        new = [zlib.crc32(text[at : at + 4]) % 150_000 for at in starts] if with_ids else starts
        if message["role"] == "assistant":
            call = {"prompt_tokens": len(ids), "completion_tokens": len(new)}
            if with_ids:
                logprobs = [-(token % 997) / 300 for token in new]
                call |= {"prompt_token_ids": ids[:], "token_ids": new, "logprobs": logprobs}
            yield call
        ids += new


def attempts(tasks: list[dict], kilobytes: int) -> Iterator[Attempt]:
    texts, chance = Texts(), random.Random(1)
    for number in count():
        task = tasks[(group := number // GROUP) % len(tasks)]
        patch = task["reference_patch"] if chance.random() < 0.5 else ""
        yield group, task, patch, conversation(texts, task["statement"], kilobytes)


def write_jsonl(path: Path, made_up: Iterable[Attempt]) -> None:
    with path.open("w") as file:
        for group, task, patch, messages in made_up:
            made = list(calls(messages, with_ids=group // TASKS % 10 == 0))
            usage = {"calls": made, "cost_usd": made[-1]["prompt_tokens"] / 1e6}
            names = {"format": "taskmill", "task": task["task_id"], "group": f"group-{group}"}
            row = {"messages": messages, "submission": {"patch": patch}, "usage": usage}
            print(json.dumps(names | row), file=file)


def write_folder(path: Path, made_up: Iterable[Attempt]) -> None:
    for number, (_, task, patch, messages) in enumerate(made_up):
        info = {"exit_status": "Submitted", "submission": patch}
        row = {
            "trajectory_format": "mini-swe-agent-1.1",
            "instance_id": task["task_id"],
            "info": info | {"model_stats": {"instance_cost": len(messages) / 1000}},
            "messages": messages,
        }
        (folder := path / f"run-{number // 1000}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.traj.json").write_text(json.dumps(row))


def costs(
    base: Path, scratch: Path, size: int, kilobytes: int, steps: list[str]
) -> Iterator[tuple[str, Cost]]:
    chosen = "select task_id, statement, reference_patch from tasks"
    wanted = "status = 'admitted' and split = 'train' and kind = 'repair'"
    tasks = ask(base, f"{chosen} where {wanted} order by task_id limit {TASKS}")
    root, file, folder = scratch / "workspace", scratch / "rollouts.jsonl", scratch / "files"

    def importing(path: Path) -> Cost:
        cost = measured(
            [PROGRAM, "import", path, "-w", root, "--checkpoint=made-up", "--effort=low"]
        )
        graded = "select count(success) as n from graded_rollouts where checkpoint = 'made-up'"
        assert ask(root, graded) == [{"n": size}]
        return cost

    if set(steps) - {"folder"}:
        shutil.copytree(base, root, symlinks=True)
        write_jsonl(file, islice(attempts(tasks, kilobytes), size))
        print(f"{size:,} rollouts: {file.stat().st_size / 1e6:,.0f} MB of JSONL", file=sys.stderr)
        yield "jsonl", importing(file)
        if "again" in steps:
            yield "again", importing(file)
        file.unlink()
        yield "validate", measured([PROGRAM, "validate", "-w", root])
        for format in (format for format in EXPORTS if format in steps):
            yield format, measured([PROGRAM, "export", format, "-o", folder, "-w", root])
            described = folder / ("snapshot.json" if format == "warehouse" else "manifest.json")
            rows = json.loads(described.read_text())["rows"]
            rows = {name: n for name, n in rows.items() if n > size / 100}
            assert rows, f"{format} has next to no rows"
            print(f"{format}: {rows}", file=sys.stderr)
            shutil.rmtree(folder)
        shutil.rmtree(root)
    if "folder" in steps:
        shutil.copytree(base, root, symlinks=True)
        write_folder(folder, islice(attempts(tasks, kilobytes), size))
        yield "folder", importing(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--kilobytes", type=int, default=10, help="of a transcript, on average")
    parser.add_argument("--base", type=Path, help="a workspace with `repair` tasks")
    parser.add_argument(
        "--only", choices=STEPS, action="append", help="by default, all but `again`"
    )
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    steps = options.only or [step for step in STEPS if step != "again"]
    clock, found = int(options.processor_time), dict[str, list[Cost]]()
    with tempfile.TemporaryDirectory() as folder:
        if (base := options.base) is None:
            base = Path(folder, "base")
            measured([PROGRAM, "add", SOURCE, "-w", base])
            measured([PROGRAM, "grow", "--to", str(TASKS), "--kind", "repair", "-w", base])
        for size in options.sizes:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                for step, cost in costs(base, Path(scratch), size, options.kilobytes, steps):
                    print(f"{size:,} {step}: {cost.told(clock)}", file=sys.stderr)
                    found.setdefault(step, []).append(cost)
    rows = (
        [
            *(TITLES.get(step, f"`export {step}`"), small.told(clock), large.told(clock)),
            *(f"{large[at] / small[at]:.1f}" for at in (clock, 2)),
        ]
        for step, (small, large) in found.items()
    )
    sizes = (f"{size:,} rollouts" for size in options.sizes)
    print(table(["", *sizes, "Times the time", "Times the memory"], rows))


if __name__ == "__main__":
    main()
