"""Shares out the work of growing the pool, and does one batch of it."""

import bisect
import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..environments.baseline import Baseline
from ..environments.candidates import Candidate, candidates
from ..environments.functions import module_of
from ..environments.screening import Screen
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.ids import digest
from ..warehouse.records import FunctionCoverage, Rejection, Task, Verifier
from .admission import Admission
from .rejections import Rejected

# Batches do not depend on the number of workers, so every machine grows the same pool.
TASKS_IN_BATCH = 16


@dataclass(frozen=True)
class GrowthBatch:
    """Some of one environment's functions, and how many tasks to make from them."""

    source: str
    bench: Workbench
    baseline: Baseline
    functions: tuple[FunctionCoverage, ...]
    kinds: tuple[str, ...]
    quota: int
    tasks_per_function: int
    tried: frozenset[str]  # ids of earlier tasks and rejections
    keys: frozenset[str]  # edit and symptom keys of earlier tasks
    counts: Mapping[tuple[str, str], int]  # earlier tasks by path and function


@dataclass
class Harvest:
    source: str
    verifiers: list[Verifier] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    exhausted: bool = False


def share_out(wanted: int, sizes: Mapping[str, int]) -> Counter[str]:
    """How many new tasks to ask of each source, filling the thinnest first."""

    def cost(level: int) -> int:
        return sum(max(0, level - size) for size in sizes.values())

    # The highest level to which all can be filled, and then one more each for the first few.
    levels = range(min(sizes.values()), min(sizes.values()) + wanted + 1)
    level = levels[bisect.bisect_right(levels, wanted, key=cost) - 1]
    quotas = Counter({name: level - size for name, size in sorted(sizes.items()) if size <= level})
    quotas.update(list(quotas)[: wanted - quotas.total()])
    return +quotas


def split_functions(
    baseline: Baseline, quota: int
) -> list[tuple[tuple[FunctionCoverage, ...], int]]:
    """Disjoint sets of functions with a quota each, so that batches cannot make the same task."""
    # Functions that share a name (a property and its setter) share a cap, and so a batch.
    by_name: dict[str, list[FunctionCoverage]] = {}
    for function in baseline.functions:
        if function.case_ids or function.shared:
            by_name.setdefault(digest(function.path, function.name), []).append(function)
    groups = [by_name[key] for key in sorted(by_name)]
    count = max(1, min(math.ceil(quota / TASKS_IN_BATCH), len(groups)))
    return [
        (tuple(f for group in groups[i::count] for f in group), len(range(i, quota, count)))
        for i in range(count)
    ]


def grow_batch(batch: GrowthBatch) -> Harvest:
    """Try candidates, always from the function that has had least attention, up to the quota."""
    harvest, counts = Harvest(batch.source), Counter(batch.counts)

    def untried(coverage: FunctionCoverage) -> Iterator[Candidate]:
        module = module_of(coverage.path, batch.bench.tree[coverage.path].data)
        function = next(f for f in module.functions if f.line == coverage.line)
        proposed = candidates(batch.bench.environment, function, coverage, batch.kinds)
        yield from (candidate for candidate in proposed if candidate.task_id not in batch.tried)

    streams = [untried(coverage) for coverage in batch.functions]
    queue = sorted((4 * counts[f.path, f.name], i) for i, f in enumerate(batch.functions))
    with Worker.warm(batch.bench, batch.bench.tree) as worker:
        admission = Admission(batch.source, Screen(worker, batch.baseline), set(batch.keys))
        while queue and len(harvest.tasks) < batch.quota:
            attention, index = heapq.heappop(queue)
            place = (batch.functions[index].path, batch.functions[index].name)
            is_full = counts[place] >= batch.tasks_per_function
            if is_full or (candidate := next(streams[index], None)) is None:
                continue
            try:
                verifier, task = admission.admit(candidate)
            except Rejected as rejected:
                harvest.rejections.append(_rejection(batch.source, candidate, rejected))
                heapq.heappush(queue, (attention + 1, index))
                continue
            harvest.verifiers.append(verifier)
            harvest.tasks.append(task)
            counts[place] += 1
            heapq.heappush(queue, (attention + 4, index))
    harvest.exhausted = len(harvest.tasks) < batch.quota
    return harvest


def _rejection(source: str, candidate: Candidate, rejected: Rejected) -> Rejection:
    return Rejection(
        candidate_id=candidate.task_id,
        source=source,
        environment_id=candidate.environment.environment_id,
        kind=candidate.kind,
        operator=candidate.operator,
        path=candidate.path,
        function=candidate.function.name,
        reason=rejected.reason,
        detail=rejected.detail,
    )
