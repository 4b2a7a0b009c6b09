"""The `grow` operation: rounds of batches, until the pool reaches its target or nothing is left."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..environments.candidates import KINDS
from ..verifiers.growth import GrowthBatch, grow_batch, share_out, split_functions
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.records import Rejection, Target, Task
from .context import Context, log
from .settings import MAX_FACTOR


@dataclass(frozen=True)
class Growth:
    before: int
    after: int
    target: int
    rejected: dict[str, int]  # by reason

    @property
    def reached(self) -> bool:
        return self.after >= self.target


def grow(context: Context, factor: float | None, to: int | None, kinds: Sequence[str]) -> Growth:
    if factor is not None and to is not None:
        raise BadInput("Give a factor or a size to grow to, not both.")
    if (to is not None and not 1 <= to <= 10**9) or (
        factor is not None and not 1 <= factor <= MAX_FACTOR
    ):
        raise BadInput(
            f"The size must be from 1 to a billion, and the factor from 1 to {MAX_FACTOR}."
        )
    for kind in kinds:
        if kind not in KINDS:
            raise BadInput(unknown_choice("task kind", kind, KINDS))
    context.layout.check()
    with context.store.writing():
        if to is not None:
            return _grow_to(context, to, kinds)
        factor = context.settings.pool.factor if factor is None else factor
        size, request = len(context.fetch("pool")), f"factor {factor:g}"
        if size == 0:
            raise BadInput("The pool is empty, so it cannot be multiplied. Seed it with --to 100.")
        last = context.store.read(Target)[-1:]
        # The same request again, while unmet, is a resumption and not a second multiplication.
        resumed = [target for target in last if target.request == request and size < target.size]
        target = resumed[0] if resumed else _store_target(context, request, size, factor)
        return _grow_to(context, target.size, kinds)


def seed_and_multiply(context: Context) -> tuple[int, Growth]:
    """A refresh's growth, and the size that was multiplied. It happens once for given settings."""
    pool = context.settings.pool
    request = f"seed {pool.seed_tasks}, factor {pool.factor:g}"
    with context.store.writing():
        seeding = _grow_to(context, pool.seed_tasks, ())
        if not seeding.reached:
            goal = math.ceil(pool.seed_tasks * pool.factor)
            return seeding.after, Growth(seeding.before, seeding.after, goal, seeding.rejected)
        stored = context.store.read(Target, request=request)
        # A pool that an earlier refresh has multiplied is not multiplied again by a new setting.
        earlier = [t.base for t in context.store.read(Target) if t.request.startswith("seed")]
        base = max(earlier[0], pool.seed_tasks) if earlier else seeding.after
        target = stored[0] if stored else _store_target(context, request, base, pool.factor)
        growth = _grow_to(context, target.size, ())
    rejected = dict((Counter(seeding.rejected) + Counter(growth.rejected)).most_common())
    return target.base, Growth(seeding.before, growth.after, target.size, rejected)


def _store_target(context: Context, request: str, base: int, factor: float) -> Target:
    sequence = context.store.next_sequence(Target)
    size = math.ceil(round(base * factor, 6))
    target = Target(sequence=sequence, request=request, base=base, size=size)
    context.store.append([target])
    return target


def _grow_to(context: Context, target: int, kinds: Sequence[str]) -> Growth:
    # Of two names for one environment, the first stands for both.
    sources = {row["environment_id"]: row["source"] for row in context.fetch("sources")[::-1]}
    if not sources:
        raise BadInput("The workspace has no environment. Build one with `taskmill add SOURCE`.")
    active = {source: environment_id for environment_id, source in sources.items()}
    sizes = Counter(row["source"] for row in context.fetch("pool"))
    before, rejected = sizes.total(), Counter[str]()
    while active and sizes.total() < target:
        quotas = share_out(target - sizes.total(), {source: sizes[source] for source in active})
        batches = [
            batch
            for source, quota in quotas.items()
            for batch in _batches(context, source, active[source], quota, kinds)
        ]
        productive = set()
        log.info("Growing the pool: %d of %d tasks", sizes.total(), target)
        for harvest in context.run_batches(grow_batch, batches):
            context.store.append([*harvest.verifiers, *harvest.tasks, *harvest.rejections])
            sizes[harvest.source] += len(harvest.tasks)
            rejected.update(rejection.reason for rejection in harvest.rejections)
            if not harvest.exhausted:
                productive.add(harvest.source)
            log.info("Growing the pool: %d of %d tasks", sizes.total(), target)
        active = {s: name for s, name in active.items() if s in productive or s not in quotas}
    return Growth(before, sizes.total(), target, dict(rejected.most_common()))


def _batches(
    context: Context, source: str, environment_id: str, quota: int, kinds: Sequence[str]
) -> list[GrowthBatch]:
    store, bench, baseline = (
        context.store,
        context.bench(environment_id),
        context.baseline(environment_id),
    )
    # Earlier revisions of a repository count, so that a new commit does not repeat their tasks.
    tasks = store.read(Task, repo_id=bench.environment.repo_id)
    rejections = store.read(Rejection, environment_id=environment_id)
    if bench.sandbox.isolated:
        rejections = [rejection for rejection in rejections if rejection.reason != "touches_system"]
    return [
        GrowthBatch(
            source=source,
            bench=bench,
            baseline=baseline,
            functions=functions,
            kinds=tuple(kinds or context.settings.pool.kinds),
            quota=share,
            tasks_per_function=context.settings.pool.tasks_per_function,
            tried=frozenset([t.task_id for t in tasks] + [r.candidate_id for r in rejections]),
            keys=frozenset(key for task in tasks for key in (task.edit_key, task.symptom_key)),
            counts=Counter((task.path, task.function) for task in tasks),
        )
        for functions, share in split_functions(baseline, quota)
    ]
