"""The commands that `kills.py` kills: a workspace's life, from its first source to a purge."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskmill.adapters.client import Client
from taskmill.api import Workspace

SETTINGS = """\
[sandbox]
backend = "{backend}"
docker_image = "{image}"

[rollouts]
prompts = 6
group_size = 3

[harden]
look_ahead = false
samples = 0
inputs = 200
probes = 20
"""
_BANDS = 6  # imported tasks whose tests miss a wrong solution, so that hardening has work
_BAND = '    return "high" if x >= {high} else "middle" if x >= {middle} else "low"\n'


@dataclass(frozen=True)
class Step:
    name: str
    arguments: Sequence[str | Path]
    trainer: Callable[[str], None] | None = None  # for `serve`: it is given the URL


def life(root: Path, files: Path, sources: Sequence[str], tasks: int) -> Iterator[Step]:
    """Each step is made once those before it have run. What it exports goes to `root/../out`."""

    def rows(query: str) -> list[tuple]:
        return Workspace(root).sql(query).rows()

    def saved(name: str, records: list[dict]) -> Path:
        (files / name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return files / name

    out = root.with_name("out")
    yield Step("add", ["add", *sources])
    yield Step("grow --to", ["grow", "--to", str(tasks // 2)])
    yield Step("grow --factor", ["grow", "--factor", "2"])
    yield Step("overlay", ["overlay", "--to", str(tasks // 4)])
    prices = ["--prompt-price", "3", "--output-price", "15"]
    yield Step("checkpoint", ["checkpoint", "add", "past", *prices, "--effort", "low"])
    yield Step("rollout", ["rollout", "--checkpoint", "search"])

    repairs = rows("select task_id, reference_patch from tasks where kind = 'repair' order by 1")
    records = [_rollout(task, patch=patch) for task, own in repairs[:4] for patch in (own, "")]
    for n in range(_BANDS):
        bodies = (_BAND.format(high=80 + n, middle=middle) for middle in (50, 55, 70))
        records += [_rollout(f"Band/{n}", completion=body) for body in bodies]
    yield Step(
        "import rollouts", ["import", saved("rollouts.jsonl", records), "--checkpoint", "past"]
    )
    yield Step("import tasks", ["import", saved("tasks.jsonl", list(map(_band, range(_BANDS))))])

    # Without isolation they are stored and not graded, which leaves work for `grade`.
    records = [_rollout(task, patch=patch) for task, own in repairs[-4:] for patch in (own, "")]
    (files / "bare.toml").write_text('[sandbox]\nbackend = "process"\n')
    options = ["--checkpoint", "later", "-c", files / "bare.toml"]
    yield Step("import rollouts", ["import", saved("later.jsonl", records), *options])
    yield Step("grade --checkpoint", ["grade", "--checkpoint", "later"])
    yield Step("harden", ["harden", "--checkpoint", "past"])

    found = rows(
        "select finding_id, task_id from findings where kind = 'false_positive' order by 2"
    )
    yield Step("finding", ["finding", "dismiss", found[0][0]])
    yield Step("rollback", ["rollback", found[-1][1], "--to", "1"])
    yield Step("frontier", ["frontier", "--lambda", "low=12", "--lambda", "high=3"])
    yield Step("validate", ["validate", "--recheck", "4"])
    yield Step("report", ["report"])
    yield Step("export", ["export", "hf", "-o", out / "hf"])
    yield Step("export", ["export", "warehouse", "-o", out / "snapshot"])

    def trainer(url: str) -> None:
        client = Client(url, patience=0)
        for number, (task, patch) in enumerate(repairs[:6]):
            request = {"task_id": task, "patch": patch if number % 2 else "", "effort": "low"}
            request |= {"run": "training", "step": 1, "group": "first", "episode_id": str(number)}
            client.call("grade", request | {"prompt_tokens": 900, "completion_tokens": 80})

    yield Step("serve", ["serve", "--port", "0", "--base", "past", "--json"], trainer)
    yield Step("compact", ["compact"])
    stages = ("overlay", "rollout", "validate", "export")
    more = (root / "taskmill.toml").read_text().replace("prompts = 6", "prompts = 9")
    (files / "more.toml").write_text(f"{more}\n[overlays]\nshare = 0.3\n")
    yield Step("run", ["run", "-c", files / "more.toml", *(f"--only={name}" for name in stages)])
    yield Step("purge", ["purge", sources[0], "--yes"])


def _band(n: int) -> dict:
    checks = (f'    assert f({x}) == "{band}"\n' for x, band in ((10, "low"), (60, "middle")))
    return {
        "task_id": f"Band/{n}",
        "entry_point": "band",
        "prompt": f'def band(x):\n    """high from {80 + n}, middle from 50, or else low."""\n',
        "canonical_solution": _BAND.format(high=80 + n, middle=50),
        "test": f'def check(f):\n{"".join(checks)}    assert f(95) == "high"\n',
    }


def _rollout(task: str, **submission: str) -> dict:
    usage = {"prompt_tokens": 900, "output_tokens": 80}
    return {"task": task, "effort": "low", "submission": submission, "usage": usage}
