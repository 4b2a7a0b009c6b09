"""The `grow` operation: sets the target, and adds sources from the catalogue as it needs them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from ..environments.candidates import KINDS, MODEL_FAULT, SHAPES
from ..environments.catalogue import CATALOGUE
from ..environments.sources import parse_source
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.ids import digest
from ..warehouse.records import Exclusion, Target
from .adding import add_sources
from .authoring import Author, Authorship
from .commissioning import Commissioner
from .context import Context
from .filling import HISTORY, Filler
from .intake import take_in
from .purged import Refusals
from .retracing import Step, trail_file, trail_of
from .settings import MAX_FACTOR
from .splitting import store_exclusions

_TASKS_FROM_A_SOURCE = 125  # what --catalogue plans for


@dataclass(frozen=True)
class Growth:
    before: int
    after: int
    target: int
    held_out: int  # of `after`
    rejected: dict[str, int]  # by reason
    new_sources: list[str]  # from the catalogue
    advice: list[str]  # what would help, if the target was not reached
    shapes: list[dict[str, Any]]  # the `reference_sizes` view
    written: Authorship | None  # by the model, if one is named

    @property
    def reached(self) -> bool:
        return self.after >= self.target


def grow(
    context: Context, factor: float | None, to: int | None, kinds: Sequence[str], catalogue: bool
) -> Growth:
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
    if not (catalogue and to):
        context.layout.check()
    with context.store.writing(), _author(context) as author:
        size, base = (to, 0) if to is not None else _multiplied(context, factor, kinds, catalogue)
        growth = _grow_to(context, author, size, kinds, catalogue, base)
    if author and isinstance(author.stopped, BadInput):
        raise BadInput(
            f"{author.stopped} Tasks stored before that: {growth.after - growth.before}."
        )
    return growth


def _multiplied(
    context: Context, factor: float | None, kinds: Sequence[str], catalogue: bool
) -> tuple[int, int]:
    """The size to reach, and the one that is multiplied."""
    factor = context.settings.pool.factor if factor is None else factor
    size, request = len(context.fetch("pool")), f"factor {factor:g}"
    if size == 0:
        raise BadInput("The pool is empty, so it cannot be multiplied. Seed it with --to 100.")
    last = context.store.read(Target)[-1:]
    # The same request again, while unmet or unfinished, is not a second multiplication.
    resumed = [
        target
        for target in last
        if target.request == request
        if size < target.size or trail_file(context.layout, target.size, *kinds, catalogue).exists()
    ]
    target = resumed[0] if resumed else _store_target(context, request, size, factor)
    return target.size, target.base


def _author(context: Context) -> AbstractContextManager[Author | None]:
    name = context.settings.pool.model
    return nullcontext() if name is None else closing(Author(context, name))


def grow_for_refresh(context: Context, broken: dict[str, str] | None = None) -> tuple[int, Growth]:
    """The size that was multiplied, and the growth. `broken` is as for `Filler`."""
    with context.store.writing(), _author(context) as author:
        seeded, growth = _seed_and_multiply(context, author, broken)
        rejected = take_in(context, author, broken)
    pool = context.fetch("pool")
    return seeded, replace(
        growth,
        after=len(pool),
        held_out=sum(row["split"] == "held_out" for row in pool),
        rejected=dict((Counter(growth.rejected) + rejected).most_common()),
        shapes=context.fetch("reference_sizes"),
        written=author and author.result(),
    )


def _seed_and_multiply(
    context: Context, author: Author | None, broken: dict[str, str] | None
) -> tuple[int, Growth]:
    """The pool is multiplied once for given settings."""
    pool = context.settings.pool
    request = f"seed {pool.seed_tasks}, factor {pool.factor:g}"
    seeding = _grow_to(context, author, pool.seed_tasks, (), False, broken=broken)
    if not seeding.reached:
        goal = math.ceil(pool.seed_tasks * pool.factor)
        return seeding.after, replace(seeding, target=goal)
    stored = context.store.read(Target, request=request)
    # A pool that an earlier refresh has multiplied is not multiplied again by a new setting.
    earlier = [t.base for t in context.store.read(Target) if t.request.startswith("seed")]
    base = max(earlier[0], pool.seed_tasks) if earlier else seeding.after
    target = stored[0] if stored else _store_target(context, request, base, pool.factor)
    growth = _grow_to(context, author, target.size, (), False, broken=broken)
    rejected = dict((Counter(seeding.rejected) + Counter(growth.rejected)).most_common())
    return target.base, replace(growth, before=seeding.before, rejected=rejected)


def _store_target(context: Context, request: str, base: int, factor: float) -> Target:
    sequence = context.store.next_sequence(Target)
    size = math.ceil(round(base * factor, 6))
    target = Target(sequence=sequence, request=request, base=base, size=size)
    context.store.append([target])
    return target


def _grow_to(
    context: Context,
    author: Author | None,
    target: int,
    kinds: Sequence[str],
    catalogue: bool,
    base: int = 0,
    broken: dict[str, str] | None = None,
) -> Growth:
    """`base` is the size that is being multiplied, if one is."""
    store_exclusions(context)
    cap = context.settings.pool.tasks_per_source
    if catalogue:
        cap = min(cap, max(2 * _TASKS_FROM_A_SOURCE, target // 10))
    with trail_of(context.layout, target, *kinds, catalogue) as trail:
        filler = Filler(context, kinds or context.settings.pool.kinds, cap, author, broken, trail)
        return _fill(filler, author, target, kinds, catalogue, base)


def _fill(
    filler: Filler,
    author: Author | None,
    target: int,
    kinds: Sequence[str],
    catalogue: bool,
    base: int,
) -> Growth:
    context = filler.context
    if catalogue and _needs_commits(filler):
        raise BadInput(
            "The catalogue's libraries come without commits, so they give no `history` tasks. "
            "Allow more kinds, or leave out --catalogue and add sources by their git URLs."
        )
    before, added, later = len(context.fetch("pool")), [], filler.trail.later("repositories")
    commissioner = None
    if author and before < target:
        author.connect()
        if filler.model_share:
            context.require_isolation("A model's faults")
            commissioner = Commissioner(filler, author)
    shelf = _unused_catalogue(context, later) if catalogue and filler.goes_on(target) else []

    def add(count: int) -> None:
        while count > 0 and shelf:
            built = _add(filler, [shelf.pop(0) for _ in range(min(count, len(shelf)))])
            added.extend(built)
            count -= len(built)

    present = {row["repo_id"] for row in context.fetch("source_states")} - later
    present |= filler.sizes.keys()
    if not present and not shelf and before < target:
        raise BadInput(
            "The workspace has no environment. Build one with `taskmill add SOURCE`, "
            "or give --catalogue."
        )
    if shelf:
        # The repositories are multiplied too, so that growth is not just more of the same.
        first = {row["repo_id"] for row in context.fetch("first_tasks", count=base)}
        wanted = max(target / _TASKS_FROM_A_SOURCE, len(first) * target / max(base, 1))
        add(math.ceil(round(wanted, 6)) - len(present))
    if commissioner:
        commissioner.fill(target, filler.model_share)
    filler.fill(target, "thrifty")
    while shelf and filler.goes_on(target):
        add(math.ceil((target - filler.sizes.total()) / _TASKS_FROM_A_SOURCE))
        filler.fill(target, "thrifty")
    filler.fill(target, "steady")
    filler.fill(target, "thorough")
    if commissioner:
        commissioner.fill(target)
    filler.fill(target, "anything")
    filler.leave_trail()
    after = filler.sizes.total()
    advice = _advice(context, filler, kinds, catalogue) if filler.goes_on(target) else []
    if after < target and not advice:
        advice = ["Run it again once the model can be asked, or without the model."]
    return Growth(
        before,
        after,
        target,
        sum(row["split"] == "held_out" for row in context.fetch("pool")),
        dict(filler.rejected.most_common()),
        added,
        advice,
        context.fetch("reference_sizes"),
        author and author.result(),
    )


def _add(filler: Filler, names: list[str]) -> list[str]:
    """Returns those that are built, which some are already if the growth is being retraced."""
    step = Step(digest(*names), repositories=[parse_source(name).short_name for name in names])
    if filler.follow_trail([step.key]) and filler.trail.ahead:
        filler.trail.retrace()
    else:
        filler.trail.note(step)
    failed = add_sources(filler.context, names).failed
    return [name for name in names if name not in failed]


def _needs_commits(filler: Filler) -> bool:
    return filler.weights.keys() == {HISTORY}


def _unused_catalogue(context: Context, overlooked: Collection[str] = ()) -> list[str]:
    taken = {row["repo_id"] for row in context.fetch("source_states")}.difference(overlooked)
    taken.update(context.store.values(Exclusion, "name"))
    refusals = Refusals.of(context)
    free = (name for name in CATALOGUE if parse_source(name).short_name not in taken)
    return [name for name in free if not refusals.of_source(name)]


def _advice(context: Context, filler: Filler, kinds: Sequence[str], catalogue: bool) -> list[str]:
    """What would give more tasks, the likeliest first."""
    advice, pool = [], context.settings.pool
    if capped := sorted(n for n in filler.supplies if filler.sizes[n] >= pool.tasks_per_source):
        advice.append(f"Raise pool.tasks_per_source, which holds back {', '.join(capped)}.")
    elif capped := sorted(n for n in filler.supplies if filler.sizes[n] >= filler.cap):
        advice.append(f"Leave out --catalogue, whose cap holds back {', '.join(capped)}.")
    allowed = [shape for shape, kind in SHAPES.items() if kind in (kinds or pool.kinds)]
    weighted = {*filler.weights, *[MODEL_FAULT] * bool(filler.model_share or not pool.model)}
    if unweighted := [shape for shape in allowed if shape not in weighted]:
        advice.append(f"Give pool.mix a weight above 0 for {', '.join(unweighted)}.")
    sources = {row["repo_id"] for row in context.fetch("source_states")}
    if barred := sorted(sources - filler.supplies.keys()):
        advice.append(f"Grow {', '.join(barred)} in another workspace, without split.never_train.")
    if not (catalogue or _needs_commits(filler)) and (unused := _unused_catalogue(context)):
        advice.append(f"Give --catalogue, which has {len(unused)} more libraries.")
    advice.append("Add sources with `taskmill add`.")
    if missing := [kind for kind in KINDS if kind not in (kinds or pool.kinds)]:
        advice.append(f"Allow more kinds: {', '.join(missing)}.")
    if filler.model_share and not pool.model:
        advice.append("Have a served checkpoint write more faults, with --model.")
    if "history" not in missing and any(s.history is None for s in filler.supplies.values()):
        advice.append("Add sources by their git URLs, since `history` tasks need commits.")
    if full := context.fetch("full_functions", cap=pool.tasks_per_function)[0]["functions"]:
        advice.append(f"Raise pool.tasks_per_function, which {full} functions have reached.")
    return advice
