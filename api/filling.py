"""Rounds of batches that fill the thinnest sources, until the pool has its size or they run out."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from ..environments.candidates import MODEL_FAULT, SHAPES
from ..environments.repositories import Commit
from ..environments.sources import repository_name
from ..verifiers.commits import HistoryBatch, commit_task_id
from ..verifiers.drafts import Draft
from ..verifiers.growth import (
    CEILINGS,
    FIRST_TASKS,
    TASKS_IN_BATCH,
    GrowthBatch,
    Harvest,
    Stage,
    joined,
    share_out,
)
from ..verifiers.rejections import Rejected
from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.records import Rejection, Site, Task
from .authoring import Author
from .batches import or_fault
from .context import Context, log
from .retracing import Step, Trail
from .splitting import assign_splits
from .supplies import HISTORY, Supply, find_supplies

_COMMITS_IN_BATCH, _MAX_HISTORY_BATCHES = 6, 16
_FEWEST_IN_TURN = 4
# A batch is slow to start, so small ones are joined while a round still has about this many.
_BATCHES_IN_ROUND = 12

Batch = GrowthBatch | HistoryBatch
Job = tuple[Supply, tuple[str, ...], Batch]  # with the parts that it draws on


class Filler:
    def __init__(
        self,
        context: Context,
        kinds: Sequence[str],
        cap: int,
        author: Author | None = None,
        broken: dict[str, str] | None = None,
        trail: Trail | None = None,
    ) -> None:
        """`cap` is the most tasks that one repository may have.

        With `broken`, a source that meets a fault is noted there and the others go on.
        """
        self._broken = broken
        self.context, self.cap, self.rejected = context, cap, Counter[str]()
        self._author = author
        # A model's replies differ from run to run, so with one there is nothing to retrace.
        self.trail = trail if trail and not author else Trail()
        self.count_pool()
        self._tried: set[str] = set()
        self._mentioned: set[tuple[str, str]] = set()  # sources, each with a module that it lacks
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

    def count_pool(self) -> None:
        later, store = self.trail.later("tasks"), self.context.store
        pool = (row for row in self.context.fetch("pool") if row["task_id"] not in later)
        self.sizes = Counter(row["repo_id"] for row in pool)
        tasks = zip(store.values(Task, "task_id"), store.values(Task, "keys"), strict=True)
        self.keys = {key for name, keys in tasks if name not in later for key in keys}

    def follow_trail(self, keys: Sequence[str]) -> bool:
        """Whether these steps were planned from the right pool. If not, that is counted again."""
        if not (is_right := self.trail.leads_to(keys)):
            self.leave_trail()
        return is_right

    def leave_trail(self) -> None:
        """The rows of steps that are still ahead then count like any others."""
        if self.trail.ahead:
            self.trail.forget()
            self.count_pool()

    def tasks(self, **where: str) -> list[Task]:
        later = self.trail.later("tasks")
        return [t for t in self.context.store.read(Task, **where) if t.task_id not in later]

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
            if not self.follow_trail(keys := [self._key(*job) for job in jobs]):
                self.find_supplies(None if only is None else ())
                continue
            productive = set()
            for (supply, parts, batch), count in zip(jobs, self._run(batches, keys), strict=True):
                if isinstance(count, Fault):
                    self._set_aside(supply, count)
                    continue
                has_more = (
                    isinstance(batch, HistoryBatch) and len(batch.commits) == _COMMITS_IN_BATCH
                )
                if has_more or count == batch.quota:
                    productive.add((supply.source, parts))
                log.info("Growing the pool: %d of %d tasks", self.sizes.total(), target)
            for supply, parts, _ in jobs:
                supply.spent.update(parts * ((supply.source, parts) not in productive))

    def _key(self, supply: Supply, parts: tuple[str, ...], batch: Batch) -> str:
        own = (
            [commit.id for commit in batch.commits]
            if isinstance(batch, HistoryBatch)
            else (batch.stage, len(batch.tried), batch.tasks_per_function, batch.weights)
        )
        return digest(supply.environment_id, *parts, batch.quota, len(batch.keys), repr(own))

    def _run(self, batches: Sequence[Batch], keys: Sequence[str]) -> Iterator[int | Fault]:
        """Stores each one's rows, and gives the number of tasks that it admitted."""
        done = 0
        while done < len(batches) and self.trail.ahead and self._take_stored(self.trail.ahead[0]):
            done += 1
            yield self.trail.retrace().admitted
        left = [b if self._broken is None else partial(or_fault, b) for b in batches[done:]]
        for key, harvest in zip(keys[done:], self.context.run_in_order(left), strict=True):
            if isinstance(harvest, Fault):
                yield harvest
            else:
                is_repeat = bool(self.trail.ahead)
                self.store(harvest, key)
                if is_repeat:  # it may have stored other tasks the first time
                    self.count_pool()
                yield len(harvest.admitted)

    def _take_stored(self, step: Step) -> bool:
        """False if not all of its rows were stored."""
        tasks = self.context.store.read(Task, task_id=step.tasks)
        rejections = self.context.store.read(Rejection, candidate_id=step.rejections)
        found = {rejection.candidate_id for rejection in rejections}
        if len(tasks) < len(step.tasks) or not found.issuperset(step.rejections):
            if len(self.trail.ahead) > 1:  # so they were, and have been lost since
                self.leave_trail()
            return False
        self.keys.update(key for task in tasks for key in task.keys)
        self.sizes.update(task.repo_id for task in tasks)
        self._tried.update(found)
        return True

    def _set_aside(self, supply: Supply, fault: Fault) -> None:
        assert self._broken is not None
        if supply.source not in self._broken:
            log.warning("No tasks from %s. %s", supply.source, fault)
        self._broken[supply.source] = str(fault)

    def goes_on(self, target: int) -> bool:
        return self.sizes.total() < target and not (self._author and self._author.stopped)

    def find_supplies(self, only: Collection[str] | None = None) -> None:
        known = self.supplies.keys() | self.trail.later("repositories")
        self.supplies |= find_supplies(self.context, known, only, self.weights)

    def _round(self, supplies: Mapping[str, Supply], target: int, stage: Stage) -> list[Job]:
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
        keys = frozenset(self.keys)  # one copy for all of the round's batches
        most = min(TASKS_IN_BATCH, quotas.total() // _BATCHES_IN_ROUND)
        jobs = (
            job
            for name, quota in sorted(quotas.items())
            for job in self._jobs(active[name], min(quota, room[name]), most, stage, keys)
        )
        # The longest first, so that a round does not end with workers waiting for one.
        return sorted(jobs, key=lambda job: (isinstance(job[2], GrowthBatch), -job[2].quota))

    def _jobs(
        self, supply: Supply, quota: int, most: int, stage: Stage, keys: frozenset[str]
    ) -> Iterator[Job]:
        """Sets of functions share a batch if it then makes at most `most` tasks."""
        context = self.context
        # Earlier revisions of a repository count, so that a new commit does not repeat their tasks.
        tasks = self.tasks(repo_id=supply.repo_id)
        made = [task for task in tasks if task.shape in SHAPES and task.shape != HISTORY]
        bench = context.bench(supply.environment_id)
        tried = frozenset(
            [task.task_id for task in tasks]
            + [
                rejection.candidate_id
                for rejection in self._rejections(environment_id=supply.environment_id)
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
        for parts in joined({part: n for part, n in shares.items() if part != HISTORY}, most):
            batch = GrowthBatch(
                source=supply.source,
                bench=bench,
                baseline=supply.baseline,
                functions=tuple(function for part in parts for function in supply.plots[part]),
                quota=sum(shares[part] for part in parts),
                first_tasks=math.ceil(lacking * len(parts) / len(shares)),
                weights=self.weights,
                favoured=self._hardness["operator"],
                stage=stage,
                tasks_per_function=context.settings.pool.tasks_per_function,
                tried=tried,
                keys=keys,
                counts=Counter(site for task in made for site in task.sites),
                shapes=sum((shapes[part] for part in parts), Counter()),
            )
            yield supply, parts, batch
        if supply.history and (share := shares[HISTORY]):
            source, bases, commits = supply.history
            left = self._untried(supply.repo_id, commits, tried)
            count = min(math.ceil(share / 2), _MAX_HISTORY_BATCHES)
            for i in range(count):
                some = (tuple(left[i::count][:_COMMITS_IN_BATCH]), len(range(i, share, count)))
                yield supply, (HISTORY,), HistoryBatch(source, bases, *some, keys)

    def _rejections(self, **where: str) -> list[Rejection]:
        later = self.trail.later("rejections")
        return [
            r for r in self.context.store.read(Rejection, **where) if r.candidate_id not in later
        ]

    def _untried(self, repo_id: str, commits: list[Commit], made: frozenset[str]) -> list[Commit]:
        """One that an earlier command could not build comes last. The cause may have passed."""
        earlier = {r.candidate_id: r.reason for r in self._rejections(shape=HISTORY)}
        named = {commit_task_id(repo_id, commit): commit for commit in commits}
        left = [name for name in named if name not in made and name not in self._tried]
        return [
            named[name]
            for why in (None, "cannot_be_built")
            for name in left
            if earlier.get(name) == why
        ]

    def store(self, harvest: Harvest, key: str = "") -> Harvest:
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
        ids = [found.task.task_id for found in kept], [r.candidate_id for r in rejections]
        self.trail.note(Step(key, len(harvest.admitted), *ids))
        assign_splits(self.context, [found.task for found in kept])
        self.context.store_tasks(kept, rejections)
        self.sizes.update(found.task.repo_id for found in kept)
        self._tried.update(rejection.candidate_id for rejection in rejections)
        self.rejected.update(rejection.reason for rejection in rejections)
        self._mention_missing_modules(rejections)
        return Harvest(kept, rejections)

    def _mention_missing_modules(self, rejections: Sequence[Rejection]) -> None:
        """Old commits' tests often import a package that the project has since dropped."""
        for unbuilt in (r for r in rejections if r.reason == "cannot_be_built"):
            found = re.search(r"No module named '(\w+)'", unbuilt.detail or "")
            if found and (lack := (unbuilt.source, found[1])) not in self._mentioned:
                self._mentioned.add(lack)
                log.warning(
                    "%s: commits that import `%s` give no task. If a package has it, name that in "
                    "`extra_requirements` under [source.%s], and add the source again.",
                    *(*lack, repository_name(unbuilt.source)),
                )
