"""The `rollout` operation: choose prompts, and have a checkpoint attempt them."""

import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..environments.trees import Tree
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..rollouts import search
from ..rollouts.episodes import Group, Prices, nominal_rollout
from ..verifiers.overlays import prompt
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.ids import digest
from ..warehouse.records import Overlay, Record, Rollout
from .context import Context, log


@dataclass(frozen=True)
class SamplingBatch:
    """All that the policy learns of a task is `start` and `prompt`."""

    bench: Workbench
    start: Tree
    prompt: str
    attempts: tuple[tuple[Group, int], ...]
    budgets: dict[str, int]
    prices: Prices


def sample_rollouts(context: Context, checkpoint: str) -> int:
    """Sample what the settings ask for and the store lacks. Returns how many are new."""
    if checkpoint != search.NAME:
        raise BadInput(unknown_choice("checkpoint", checkpoint, [search.NAME]))
    context.layout.check()
    with context.store.writing():
        context.store.append([search.checkpoint()])
        batches = _batches(context)
        total, done = sum(len(batch.attempts) for batch in batches), 0
        log.info("Sampling rollouts: 0 of %d", total)
        for rows in context.run_batches(sample_batch, batches):
            context.store.append(rows)
            done += sum(isinstance(row, Rollout) for row in rows)
            log.info("Sampling rollouts: %d of %d", done, total)
    return done


def sample_batch(batch: SamplingBatch) -> list[Record]:
    steps: list[Record] = []
    rollouts: list[Record] = []
    with Worker.warm(batch.bench, batch.start) as worker:
        policy = search.Search(worker, batch.prompt)
        for group, index in batch.attempts:
            episode = policy.attempt(batch.budgets[group.effort], group.rollout_id(index))
            turns, rollout = nominal_rollout(group, index, batch.prompt, episode, batch.prices)
            steps += turns
            rollouts.append(rollout)
    return steps + rollouts


def _batches(context: Context) -> list[SamplingBatch]:
    settings = context.settings
    budgets = settings.search.budget.model_dump()
    prices = Prices(
        settings.search.usd_per_million_prompt_tokens,
        settings.search.usd_per_million_output_tokens,
        settings.reward.usd_per_hour,
    )
    stored = set(context.store.values(Rollout, "rollout_id"))
    wanted = []
    for task, overlay in _prompts(context):
        shown = (task["task_id"], overlay and overlay.overlay_id, search.NAME)
        groups = [Group(*shown, effort, task["verifier_version"]) for effort in budgets]
        every = itertools.product(groups, range(settings.rollouts.group_size))
        if attempts := tuple((g, index) for g, index in every if g.rollout_id(index) not in stored):
            wanted.append((task["task_id"], overlay, attempts))
    problems = context.problems({task_id for task_id, _, _ in wanted})
    return [
        SamplingBatch(
            bench=problems[task_id].bench,
            start=problems[task_id].start,
            prompt=prompt(problems[task_id].verifier.statement, overlay),
            attempts=attempts,
            budgets=budgets,
            prices=prices,
        )
        for task_id, overlay, attempts in wanted
    ]


def _prompts(context: Context) -> list[tuple[dict[str, Any], Overlay | None]]:
    """A stable draw that takes the sources in turn. Prompts already sampled stay in it."""
    tasks = {row["task_id"]: row for row in context.fetch("pool") if row["shape"] in search.SHAPES}
    sampled = {
        (r["task_id"], r["overlay_id"]) for r in context.fetch("sampled", checkpoint=search.NAME)
    }
    overlays = {o.overlay_id: o for o in context.store.read(Overlay, task_id=tasks.keys())}
    keys = [
        *((task_id, None) for task_id in tasks),
        *((o.task_id, name) for name, o in overlays.items()),
    ]
    turns: Counter[str] = Counter()
    rank = {}
    for key in sorted(keys, key=lambda key: (key not in sampled, digest("rollout", *key))):
        source = tasks[key[0]]["source"]
        turns[source] += 1
        rank[key] = (key not in sampled, turns[source], source)
    chosen = sorted(rank, key=rank.__getitem__)[: context.settings.rollouts.prompts]
    return [(tasks[task_id], overlays.get(overlay_id or "")) for task_id, overlay_id in chosen]
