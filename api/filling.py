"""Rounds of batches that fill the thinnest sources, until the pool has its size or they run out."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from ..environments.candidates import MODEL_FAULT, SHAPES
from ..environments.repositories import Commit
from ..verifiers.commits import HistoryBatch, commit_task_id
from ..verifiers.drafts import Draft
from ..verifiers.growth import (
    CEILINGS,
    FIRST_TASKS,
    TASKS_IN_BATCH,
    GrowthBatch,
    Harvest,
    Stage,
    share_out,
)
from ..verifiers.rejections import Rejected
from ..warehouse.errors import Fault
from ..warehouse.records import Rejection, Site, Task
from .authoring import Author
from .batches import or_fault
from .context import Context, log
from .splitting import assign_splits
from .supplies import HISTORY, Supply, find_supplies

_COMMITS_IN_BATCH, _MAX_HISTORY_BATCHES = 6, 16
_FEWEST_IN_TURN = 4


class Filler:
    def __init__(
        self,
        context: Context,
        kinds: Sequence[str],
        cap: int,
        author: Author | None = None,
        broken: dict[str, str] | None = None,
    ) -> None:
        """`cap` is the most tasks that one repository may have.

        With `broken`, a source that meets a fault is noted there and the others go on.
        """
        self._broken = broken
        self.context, self.cap, self.rejected = context, cap, Counter[str]()
        self._author = author
        self.sizes = Counter(row["repo_id"] for row in context.fetch("pool"))
        self._tried: set[str] = set()
        self.supplies: dict[str, Supply] = {}
        self._hardness: dict[str, dict[str, float]] = {"repo_id": {}, "shape": {}, "operator": {}}
        for row in context.fetch("hardness"):
            self._hardness[row["facet"]][row["name"]] = row["weight"]
        mix = context.settings.pool.mix.model_dump(by_alias=True)
        self.weights = {
            shape: weight * self._hardness["shape"].get(shape, 1)
            for shape, weight in mix.items()
            if weight and SHAPES[shape] in kinds
        }
        # A model's faults are not made in these rounds.
        weight = self.weights.pop(MODEL_FAULT, 0)
        self.model_share = weight and weight / (weight + sum(self.weights.values()))
        self.keys = {key for keys in context.store.values(Task, "keys") for key in keys}

    def fill(self, target: int, stage: Stage, only: Supply | None = None) -> None:
        if not self.goes_on(target):
            return
        if only is None:
            self.find_supplies()
        supplies = {only.repo_id: only} if only else self.supplies
        if stage != "thrifty":
            for supply in supplies.values():
                supply.renew()
        if self.weights.keys() <= CEILINGS.keys():
            stage = "anything"
        while self.goes_on(target) and (jobs := self._round(supplies, target, stage)):
            log.info("Growing the pool: %d of %d tasks", self.sizes.total(), target)
            batches = [batch for _, _, batch in jobs]
            harvests = self.context.run_in_order(
                batches if self._broken is None else [partial(or_fault, b) for b in batches]
            )
            productive = set()
            for (supply, part, batch), harvest in zip(jobs, harvests, strict=True):
                if isinstance(harvest, Fault):
                    self._set_aside(supply, harvest)
                    continue
                has_more = (
                    isinstance(batch, HistoryBatch) and len(batch.commits) == _COMMITS_IN_BATCH
                )
                if has_more or len(harvest.admitted) == batch.quota:
                    productive.add((supply.source, part))
                self.store(harvest)
                log.info("Growing the pool: %d of %d tasks", self.sizes.total(), target)
            for supply, part, _ in jobs:
                supply.spent.update([part] * ((supply.source, part) not in productive))

    def _set_aside(self, supply: Supply, fault: Fault) -> None:
        assert self._broken is not None
        if supply.source not in self._broken:
            log.warning("No tasks from %s. %s", supply.source, fault)
        self._broken[supply.source] = str(fault)

    def goes_on(self, target: int) -> bool:
        return self.sizes.total() < target and not (self._author and self._author.stopped)

    def find_supplies(self, only: Collection[str] | None = None) -> None:
        self.supplies |= find_supplies(self.context, self.supplies, only, self.weights)

    def _round(
        self, supplies: Mapping[str, Supply], target: int, stage: Stage
    ) -> list[tuple[Supply, str, GrowthBatch | HistoryBatch]]:
        for supply in supplies.values():
            supply.take_turn(self.context)
        active = {
            name: supply
            for name, supply in supplies.items()
            if supply.parts and supply.source not in (self._broken or ())
        }
        sizes = {name: self.sizes[name] for name in active}
        room = {
            name: min(self.cap - sizes[name], TASKS_IN_BATCH * len(supply.parts))
            for name, supply in active.items()
        }
        # Shared out as if there were no limit to a round, so that no source runs ahead of others.
        whole = {name: self.cap - size for name, size in sizes.items()}
        quotas = share_out(target - self.sizes.total(), sizes, self._hardness["repo_id"], whole)
        for name in (name for name in quotas if active[name].imported):
            turn = max(_FEWEST_IN_TURN, quotas[name] // len(active[name].imported))
            room[name] = min(room[name], turn)
        return [
            job
            for name, quota in sorted(quotas.items())
            for job in self._jobs(active[name], min(quota, room[name]), stage)
        ]

    def _jobs(
        self, supply: Supply, quota: int, stage: Stage
    ) -> Iterator[tuple[Supply, str, GrowthBatch | HistoryBatch]]:
        context, keys = self.context, frozenset(self.keys)
        # Earlier revisions of a repository count, so that a new commit does not repeat their tasks.
        tasks = context.store.read(Task, repo_id=supply.repo_id)
        made = [task for task in tasks if task.shape in SHAPES and task.shape != HISTORY]
        bench = context.bench(supply.environment_id)
        tried = frozenset(
            [task.task_id for task in tasks]
            + [
                rejection.candidate_id
                for rejection in context.store.read(Rejection, environment_id=supply.environment_id)
                if rejection.reason != "touches_system" or not bench.sandbox.isolated
                if rejection.shape != HISTORY
            ]
        )
        shapes = {HISTORY: Counter(task.shape for task in tasks if task.shape == HISTORY)}
        for part, functions in supply.plots.items():
            sites = {Site(function.path, function.name) for function in functions}
            shapes[part] = Counter(task.shape for task in made if task.sites[0] in sites)
        for_code = sum(self.weights.values()) - self.weights.get(HISTORY, 0)
        weights = {part: for_code / len(supply.plots) for part in supply.plots} | self.weights
        sizes = {part: shapes[part].total() for part in supply.parts}
        shares = share_out(quota, sizes, weights, dict.fromkeys(sizes, quota))
        lacking = max(0, FIRST_TASKS - self.sizes[supply.repo_id])
        for part, share in sorted(shares.items()):
            if part == HISTORY and supply.history:
                source, bases, commits = supply.history
                left = self._untried(supply.repo_id, commits, tried)
                count = min(math.ceil(share / 2), _MAX_HISTORY_BATCHES)
                for i in range(count):
                    some = (tuple(left[i::count][:_COMMITS_IN_BATCH]), len(range(i, share, count)))
                    yield supply, part, HistoryBatch(source, bases, *some, keys)
                continue
            yield (
                supply,
                part,
                GrowthBatch(
                    source=supply.source,
                    bench=bench,
                    baseline=supply.baseline,
                    functions=supply.plots[part],
                    quota=share,
                    first_tasks=math.ceil(lacking / len(shares)),
                    weights=self.weights,
                    favoured=self._hardness["operator"],
                    stage=stage,
                    tasks_per_function=context.settings.pool.tasks_per_function,
                    tried=tried,
                    keys=keys,
                    counts=Counter(site for task in made for site in task.sites),
                    shapes=shapes[part],
                ),
            )

    def _untried(self, repo_id: str, commits: list[Commit], made: frozenset[str]) -> list[Commit]:
        """One that an earlier command could not build comes last. The cause may have passed."""
        earlier = {
            r.candidate_id: r.reason for r in self.context.store.read(Rejection, shape=HISTORY)
        }
        named = {commit_task_id(repo_id, commit): commit for commit in commits}
        left = [name for name in named if name not in made and name not in self._tried]
        return [
            named[name]
            for why in (None, "cannot_be_built")
            for name in left
            if earlier.get(name) == why
        ]

    def store(self, harvest: Harvest) -> Harvest:
        """Batches that ran side by side may have made the same task from copies of one function."""
        kept, rejections = [], list(harvest.rejections)
        for found in harvest.admitted:
            task = found.task
            if self.keys.isdisjoint(task.keys):
                self.keys.update(task.keys)
                kept.append(found)
            else:
                name = task.writing_id or task.task_id
                draft = Draft(name, task.source, task.shape, task.operator, task.sites)
                environment = self.context.bench(
                    self.supplies[task.repo_id].environment_id
                ).environment
                rejections.append(draft.rejection(environment, Rejected("duplicate")))
        kept = self._author.reword(kept) if self._author else kept
        assign_splits(self.context, [found.task for found in kept])
        self.context.store_tasks(kept, rejections)
        self.sizes.update(found.task.repo_id for found in kept)
        self._tried.update(rejection.candidate_id for rejection in rejections)
        self.rejected.update(rejection.reason for rejection in rejections)
        return Harvest(kept, rejections)
