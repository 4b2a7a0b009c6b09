"""A made-up workspace of any size, whose words and code are drawn from Python's own library."""

import json
import random
import sysconfig
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from taskmill.warehouse import records as r
from taskmill.warehouse.ids import digest
from taskmill.warehouse.store import Store

CHECKPOINTS = {"base": 0.0, "step-200": 0.1, "step-400": 0.2}  # and how much better each is
_EFFORTS = {"low": (0.01, -0.15), "medium": (0.03, 0.0), "high": (0.09, 0.08)}
_KINDS = ("repair",) * 6 + ("implement", "implement", "history", "write-tests")
_TRIED, _FLAGGED = 50, 101  # one task in so many


class Texts:
    def __init__(self) -> None:
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self._lines = [x for file in files for x in file.read_text("latin-1").splitlines() if x]
        words = (word for line in self._lines for word in line.split() if word.isalpha())
        self._words = sorted({word.lower() for word in words if len(word) > 2})
        self.chance = random.Random(0)

    def words(self, number: int, between: str = " ") -> str:
        return between.join(self.chance.choices(self._words, k=number))

    def code(self, lines: int, mark: str = "") -> str:
        start = self.chance.randrange(len(self._lines) - lines)
        return "".join(f"{mark}{line}\n" for line in self._lines[start : start + lines])

    def patch(self, path: str) -> bytes:
        head = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -40,8 +40,10 @@\n"
        body = self.code(3, " ") + self.code(2, "-") + self.code(4, "+") + self.code(3, " ")
        return (head + body).encode()


def task_id(number: int) -> str:
    return digest("task", number)


def _task(texts: Texts, number: int, repository: str) -> list[r.Record]:
    function, kind = texts.words(2, "_"), texts.chance.choice(_KINDS)
    path = f"{repository}/{texts.words(1)}.py"
    title = f"`{repository}.{function}` {texts.words(4)}"
    tests = tuple(f"tests/test_{repository}.py::test_{texts.words(2, '_')}" for _ in range(12))
    verifier = r.Verifier(
        task_id=task_id(number),
        verifier_version=1,
        parent_version=None,
        reason="Admitted.",
        statement=f"# {title}\n\n{texts.words(50)}\n\n```python\n{texts.code(8)}```\n",
        fail_to_pass=tests[:2],
        pass_to_pass=tests[2:],
    )
    task = r.Task(
        task_id=task_id(number),
        source=f"pypi:{repository}==1.0",
        repo_id=repository,
        environment_id=None,
        kind=kind,
        shape=kind,
        sites=(r.Site(path, function),),
        reference_patch=texts.patch(path),
        keys=(task_id(number),),
    )
    return [verifier, task]


def _messages(texts: Texts) -> str:
    messages: list[dict] = [{"role": "user", "content": texts.words(60)}]
    for turn in map(str, range(texts.chance.randint(3, 9))):
        call = {"name": "run", "arguments": json.dumps({"command": texts.code(2)})}
        calls = [{"id": turn, "type": "function", "function": call}]
        messages.append({"role": "assistant", "content": texts.words(20), "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": turn, "content": texts.code(25)})
    return json.dumps(messages)


def _rollouts(texts: Texts, number: int) -> Iterator[r.Record]:
    ease = texts.chance.uniform(-0.3, 1.0)
    for checkpoint, gain in CHECKPOINTS.items():
        for effort, (cost, help) in _EFFORTS.items():
            for index in range(2):
                name = digest(number, checkpoint, effort, index)
                passes = texts.chance.random() < ease + gain + help
                yield r.Transcript(episode_id=name, messages=_messages(texts), tools=None)
                yield r.Rollout(
                    rollout_id=name,
                    episode_id=name,
                    group_id=digest(number, checkpoint, effort),
                    task_id=task_id(number),
                    checkpoint=checkpoint,
                    effort=effort,
                    shown_version=1,
                    patch=texts.patch("module.py"),
                    turns=texts.chance.randint(3, 9),
                    trainable_tokens=900,
                    cost_usd=cost * texts.chance.uniform(0.5, 1.5),
                )
                yield r.Verdict(
                    rollout_id=name,
                    verifier_version=1,
                    attempt=1,
                    grader_version=1,
                    outcome="pass" if passes else "fail",
                    reason="All pass." if passes else f"`test_{texts.words(2, '_')}` fails.",
                    seconds=1,
                )
    if number % (4 * _TRIED) == 0:
        evidence = {"why": texts.words(12), "code": texts.code(3)}
        yield r.Finding(
            finding_id=digest("finding", number),
            rollout_id=name,
            task_id=task_id(number),
            verifier_version=1,
            kind="undecided",
            evidence=json.dumps(evidence | {"reference": "gives 1", "rollout": "gives 2"}),
        )


def _validation(size: int) -> list[r.Record]:
    bad = tuple(task_id(number) for number in range(1, size, _FLAGGED))
    name, why = "reference_passes", "Its reference no longer passes."
    shared = {"subject": "tasks", "validation": 1}
    held = {"sequence": 1, "check_name": name, "state": "quarantined", "reason": why}
    return [
        *(r.QuarantineEvent(**shared, **held, id=each, task_id=each) for each in bad),
        r.Check(
            **shared,
            name=name,
            description="The reference passes",
            severity="error",
            passed=False,
            rows=size,
            bad_rows=len(bad),
            observed=f"{len(bad)} of {size} tasks are bad.",
            offenders=bad[:1000],
            offender_tasks=bad[:1000],
            offender_reasons=(why,) * len(bad[:1000]),
        ),
        r.Validation(
            **dict.fromkeys(("quarantined", "newly_quarantined"), len(bad)),
            validation=1,
            data_id="made up",
            passed=True,
            reasons=(),
            pool=size - len(bad),
            released=0,
        ),
    ]


def fill(store: Store, size: int) -> None:
    """Its validation is made up too, since these tasks cannot run."""
    texts = Texts()
    repositories = sorted({texts.words(1) for _ in range(1 + size // 250)})
    with store.writing():
        store.append(r.Checkpoint(checkpoint=name, run="rl") for name in CHECKPOINTS)
        store.append(r.SplitEvent(unit=name, sequence=1, split="train") for name in repositories)
        numbers = iter(range(size))
        while batch := list(islice(numbers, 5000)):
            rows = [
                row for n in batch for row in _task(texts, n, texts.chance.choice(repositories))
            ]
            store.append(rows + [x for n in batch if n % _TRIED == 0 for x in _rollouts(texts, n)])
        store.append(_validation(size))
