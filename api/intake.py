"""Tasks from what is new since the last refresh, which a full pool would never ask for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median_low

from ..verifiers.growth import THRIFT
from ..warehouse.records import FunctionCoverage, Intake, Rejection, Site, SourceEvent
from .authoring import Author
from .context import Context
from .filling import Filler
from .retracing import trail_of
from .supplies import HISTORY, Supply


def take_in(context: Context, author: Author | None, broken: dict[str, str] | None) -> Counter[str]:
    """Returns the rejections by reason.

    A new repository gets as many tasks as the median one has. A known one gets a task for each
    new commit that makes one, and some for each new function.
    """
    done, pending = context.store.read(Intake), dict[str, list[Intake]]()
    for row in context.fetch("source_states"):
        state = Intake(**{name: row[name] for name in (*Intake.KEY, "repo_id")})
        if state not in done:
            pending.setdefault(state.repo_id, []).append(state)
    rejected, pool, first = Counter[str](), context.settings.pool, list[Intake]()
    for repo_id, states in sorted(pending.items()):
        known = [state for state in done if state.repo_id == repo_id]
        with trail_of(context.layout, *states) as trail:
            filler = Filler(context, pool.kinds, pool.tasks_per_source, author, broken, trail)
            # The first refresh has shared out its target, which leaves a later source none.
            is_new = not known and bool(done or not filler.sizes[repo_id])
            earlier = known or _first_states(context, states)
            if is_new or earlier != states:
                if author:
                    author.connect()
                _from_repository(filler, repo_id, [] if is_new else earlier)
        rejected += filler.rejected
        is_broken = any(state.source in (broken or ()) for state in states)
        if is_broken or (author and author.stopped):
            continue
        if done:
            context.store.append(states)
        else:
            first += states
    # Together, or a rerun would take the rest for new repositories.
    context.store.append(first)
    return rejected


def _from_repository(filler: Filler, repo_id: str, earlier: Sequence[Intake]) -> None:
    filler.find_supplies([repo_id])
    if (supply := filler.supplies.get(repo_id)) is None:
        return
    if earlier:
        _from_commits(filler, supply, earlier)
        _from_functions(filler, supply, earlier[-1])
    else:
        _make(filler, supply, median_low(filler.sizes.values() or [0]) - filler.sizes[repo_id])


def _first_states(context: Context, states: Sequence[Intake]) -> list[Intake]:
    """As `taskmill add` found them, before any refresh."""
    events = (context.store.read(SourceEvent, source=state.source)[0] for state in states)
    return [
        replace(state, environment_id=first.environment_id, commit=first.commit)
        for state, first in zip(states, events, strict=True)
    ]


def _from_commits(filler: Filler, supply: Supply, earlier: Sequence[Intake]) -> None:
    if supply.history:
        source, bases, commits = supply.history
        since = partial(bases.repository.since, [commit.id for commit in commits])
        new = since(state.commit for state in earlier if state.commit)
        # The index may have been down when an earlier refresh took one in.
        unbuilt = filler.context.store.read(Rejection, source=source, reason="cannot_be_built")
        added_at = filler.context.store.read(SourceEvent, source=source)[0].commit
        new |= since([added_at] if added_at else []) & {r.commit for r in unbuilt if r.commit}
        history = (source, bases, [commit for commit in commits if commit.id in new])
        _make(filler, replace(supply, plots={}, history=history), len(history[2]))


def _from_functions(filler: Filler, supply: Supply, earlier: Intake) -> None:
    store = filler.context.store
    # By name alone, so that a function which moved to another file is not new.
    old = {f.name for f in store.read(FunctionCoverage, environment_id=earlier.environment_id)}
    plots = {
        part: new
        for part, functions in supply.plots.items()
        if (new := tuple(function for function in functions if function.name not in old))
    }
    sites = {Site(function.path, function.name) for new in plots.values() for function in new}
    tasks = filler.tasks(environment_id=supply.environment_id)
    made = sum(task.shape != HISTORY and not sites.isdisjoint(task.sites[:1]) for task in tasks)
    wanted = filler.context.settings.pool.tasks_per_new_function * len(sites)
    _make(filler, replace(supply, plots=plots, history=None), wanted - made)


def _make(filler: Filler, supply: Supply, count: int) -> None:
    target, supply = filler.sizes.total() + count, replace(supply, spent=set())
    for stage in THRIFT:
        filler.fill(target, stage, supply)
