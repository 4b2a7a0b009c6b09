"""Measures how often solutions meet each kind of constraint when no overlay asks for it."""

from functools import partial

from ..rollouts.episodes import Episode
from ..verifiers.overlays.ground import Ground
from ..verifiers.overlays.worth import Worth, unasked_results
from ..verifiers.problems import Problem
from ..warehouse.records import Rollout, UnaskedResult
from .context import Context, log
from .episodes import episodes_of
from .kinds import kinds_of
from .settings import Settings

Batch = tuple[Problem, list[tuple[Rollout, Episode, list[str]]]]


def measure_unasked(context: Context) -> None:
    """On rollouts that pass, since doing nothing meets every ban and earns nothing.

    A policy that is no language model says nothing of how one would work or report.
    """
    settings, store, kinds = context.settings, context.store, kinds_of(context.settings)
    rows = context.fetch("unasked_sample", size=settings.overlays.unasked_rollouts)
    due = {}
    for row in rows:
        is_model = row["is_language_model"] is not False
        if not ((is_model or row["is_foreign"]) and context.isolation_problem("")):
            wanted = (k for k in kinds.values() if is_model or k.reads_patch_only)
            if names := [k.name for k in wanted if f"{k.name}@{k.version}" not in row["done"]]:
                due[row["rollout_id"]] = names
    if not due:
        return
    log.info("Measuring which constraints %d rollouts meet unasked", len(due))
    rollouts = store.read(Rollout, rollout_id=due.keys())
    batches: dict[str, Batch] = {
        task_id: (problem, [])
        for task_id, problem in context.problems({r.task_id for r in rollouts}).items()
    }
    for rollout, episode in zip(rollouts, episodes_of(context, rollouts), strict=True):
        batches[rollout.task_id][1].append((rollout, episode, due[rollout.rollout_id]))
    found = context.run_batches(partial(unasked_batch, settings), list(batches.values()))
    with store.writing():
        store.append(result for results in found for result in results)


def unasked_batch(settings: Settings, batch: Batch) -> list[UnaskedResult]:
    ground, kinds = Ground(batch[0]), kinds_of(settings)
    return [
        result
        for rollout, episode, names in batch[1]
        for result in unasked_results(ground, rollout, episode, [kinds[name] for name in names])
    ]


def measured_worth(context: Context) -> Worth:
    rows = context.fetch("unasked_counts")
    return Worth({(r["kind"], r["parameters"]): (r["broken"], r["checked"]) for r in rows})
