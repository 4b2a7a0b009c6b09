"""The `overlay` operation."""

from functools import partial

from ..verifiers.overlays import make_overlay
from ..verifiers.problems import Problem
from ..warehouse.ids import digest
from ..warehouse.records import Overlay
from .context import Context, log


def lay_overlays(context: Context) -> int:
    """Bring the share of tasks with an overlay up to the setting. Returns how many were added."""
    settings = context.settings.overlays
    context.layout.check()
    with context.store.writing():
        pool = [row["task_id"] for row in context.fetch("pool") if row["is_python_patch"]]
        overlaid = set(context.store.values(Overlay, "task_id")).intersection(pool)
        missing = max(0, round(settings.share * len(pool)) - len(overlaid))
        chosen = sorted(set(pool) - overlaid, key=lambda task_id: digest("overlay", task_id))
        problems = list(context.problems(chosen[:missing]).values())
        log.info("Laying overlays over %d tasks", len(problems))
        work = partial(make_overlays, max_constraints=settings.max_constraints)
        batches = [problems[i : i + 50] for i in range(0, len(problems), 50)]
        return sum(context.store.append(made) for made in context.run_batches(work, batches))


def make_overlays(problems: list[Problem], max_constraints: int) -> list[Overlay]:
    made = (make_overlay(problem, max_constraints) for problem in problems)
    return [overlay for overlay in made if overlay is not None]
