"""Shares out the work of growing the pool, and does one batch of it."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from ..environments.baseline import Baseline
from ..environments.screening import Screen
from ..environments.workbench import Workbench
from ..warehouse.records import Environment, FunctionCoverage, Rejection, Site
from .admission import Admission
from .drafts import Admitted, Draft
from .proposals import LIGHT_LOAD, OFFERS, Plot
from .rejections import Rejected

# Batches do not depend on the number of workers, so every machine grows the same pool.
TASKS_IN_BATCH = 128
_FUNCTIONS_IN_BATCH = 60  # at least, so that a flaw finds partners among them
# A source's first tasks may each cost this much more, so that a costly one is not left out.
FIRST_TASKS, _EFFORT_FOR_A_FIRST_TASK = 16, 5
# The most that the simplest shapes may be of a source's tasks.
CEILINGS = {"one_site": 0.4, "question": 0.15}

# Growth goes on to the next of these only when every source has run out in the one before.
# The first two leave functions that are costly for their yield, and `anything` lifts the ceilings.
Stage = Literal["thrifty", "steady", "thorough", "anything"]


@dataclass(frozen=True)
class Thrift:
    """What a batch may spend, in `Worker.effort`, and on which functions."""

    for_a_task: float = math.inf
    ahead: float = math.inf  # of its tasks, and as much again for every 100 functions
    tries: float = math.inf  # of one function
    load: float = math.inf  # of a function, as `Screen.load`, if that is above its source's median


THRIFT: dict[Stage, Thrift] = {
    "thrifty": Thrift(0.7, 4, 16, 3 * LIGHT_LOAD),
    "steady": Thrift(1, 4, 24, 6 * LIGHT_LOAD),
    "thorough": Thrift(),
    "anything": Thrift(),
}


@dataclass
class Harvest:
    admitted: list[Admitted] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    def gather(
        self, draft: Draft, admit: Callable[[], Admitted], environment: Environment, keys: set[str]
    ) -> Admitted | None:
        """Every candidate of every kind comes through here. `keys` gains those of a new task."""
        try:
            found = admit()
            if not keys.isdisjoint(found.task.keys):
                raise Rejected("duplicate")
        except Rejected as rejected:
            self.rejections.append(draft.rejection(environment, rejected))
            return None
        keys.update(found.task.keys)
        self.admitted.append(found)
        return found


@dataclass(frozen=True)
class GrowthBatch:
    """Some of one environment's functions, and how many tasks to make from them."""

    source: str
    bench: Workbench
    baseline: Baseline
    functions: tuple[FunctionCoverage, ...]
    quota: int
    first_tasks: int  # how many of its source's first tasks fall to this batch
    weights: Mapping[str, float]  # of the shapes to make
    favoured: Mapping[str, float]  # weights of operators
    stage: Stage
    tasks_per_function: int
    tried: frozenset[str]  # ids of earlier tasks and rejections
    keys: frozenset[str]  # of earlier tasks
    counts: Counter[Site]  # earlier tasks by function
    shapes: Counter[str]  # and, for these functions, by shape

    def __call__(self) -> Harvest:
        """Take each task from the shape that is thinnest for its weight, up to the quota."""
        harvest, shapes, wasted = Harvest(), Counter(self.shapes), dict.fromkeys(OFFERS, 0.0)
        thrift = THRIFT[self.stage]
        with Screen.open(self.bench, self.baseline) as screen:
            admission, worker = Admission(self.source, screen, set(self.keys)), screen.worker
            limits = (Counter(self.counts), self.tasks_per_function, set(self.tried))
            plot = Plot(admission, self._affordable(screen, thrift), *limits, self.favoured)
            shaped = (shape for shape in OFFERS if self.weights.get(shape))
            streams = {shape: plot.in_turn(OFFERS[shape], thrift.tries) for shape in shaped}
            ahead = thrift.ahead * (1 + len(plot.functions) / 100)
            credit = ahead + _EFFORT_FOR_A_FIRST_TASK * bool(self.first_tasks)
            while (
                len(harvest.admitted) < self.quota
                and credit >= 0
                and (shape := self._next(streams, shapes, wasted))
            ):
                before, found = worker.effort, None
                if (proposal := next(streams[shape], None)) is None:
                    del streams[shape]
                else:
                    plot.tried.add(proposal[0].task_id)
                    found = harvest.gather(*proposal, self.bench.environment, admission.keys)
                credit -= worker.effort - before
                wasted[shape] = 0 if found else wasted[shape] + worker.effort - before
                if found:
                    plot.counts.update(found.task.sites)
                    shapes[found.task.shape] += 1
                    credit += thrift.for_a_task
                    if len(harvest.admitted) < self.first_tasks:
                        credit += _EFFORT_FOR_A_FIRST_TASK
                    else:  # savings would be spent on functions that have run out
                        credit = min(credit, ahead)
        environment = self.bench.environment
        harvest.rejections += (draft.rejection(environment, why) for draft, why in plot.set_aside)
        return harvest

    def _affordable(self, screen: Screen, thrift: Thrift) -> list[FunctionCoverage]:
        loads = [screen.load(f) for f in self.baseline.functions if f.case_ids]
        most = max(thrift.load, median(loads)) if loads else math.inf
        return [function for function in self.functions if screen.load(function) <= most]

    def _next(
        self, streams: Iterable[str], shapes: Counter[str], wasted: Mapping[str, float]
    ) -> str | None:
        """A shape that keeps failing gives way to others for a while."""
        ceilings = {} if self.stage == "anything" else CEILINGS
        fitting = (s for s in streams if shapes[s] + 1 <= ceilings.get(s, 1) * (shapes.total() + 1))
        return min(
            fitting, key=lambda s: (shapes[s] + 1 + 4 * wasted[s]) / self.weights[s], default=None
        )


def share_out(
    wanted: int, sizes: Mapping[str, int], weights: Mapping[str, float], room: Mapping[str, int]
) -> Counter[str]:
    """How many new tasks to ask of each, filling first the one that is thinnest for its weight."""
    quotas = Counter[str]()
    queue = [((size + 1) / weights.get(n, 1), n) for n, size in sizes.items() if room[n] > 0]
    heapq.heapify(queue)
    for _ in range(min(wanted, sum(room[name] for _, name in queue))):
        _, name = heapq.heappop(queue)
        quotas[name] += 1
        if quotas[name] < room[name]:
            heapq.heappush(queue, ((sizes[name] + quotas[name] + 1) / weights.get(name, 1), name))
    return quotas


def joined(shares: Mapping[str, int], most: int) -> list[tuple[str, ...]]:
    """The names in order, with neighbours together while their shares add up to at most that."""
    groups: list[tuple[str, ...]] = []
    for name in sorted(shares):
        fits = groups and sum(shares[one] for one in (*groups[-1], name)) <= most
        groups.append((*groups.pop(), name) if fits else (name,))
    return groups


def split_functions(baseline: Baseline) -> list[tuple[FunctionCoverage, ...]]:
    """Disjoint sets, so that batches cannot make the same task. Those that run together stay so."""
    by_case: dict[str, list[FunctionCoverage]] = {}
    for function in baseline.functions:
        for case_id in function.case_ids or ("~",) * function.shared:
            by_case.setdefault(case_id, []).append(function)
    # Functions that share a name (a property and its setter) share a cap, and so a batch.
    groups: dict[tuple[str, str], dict[int, FunctionCoverage]] = {}
    for case_id in sorted(by_case):
        for function in by_case[case_id]:
            groups.setdefault((function.path, function.name), {})[function.line] = function
    ordered = list(groups.values())
    size = math.ceil(len(ordered) / max(1, len(ordered) // _FUNCTIONS_IN_BATCH)) or 1
    parts = (ordered[at : at + size] for at in range(0, len(ordered), size))
    return [tuple(function for group in part for function in group.values()) for part in parts]
