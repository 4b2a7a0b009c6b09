"""The `overlay` operation."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.composing import Mix
from ..verifiers.overlays.laying import Laid, lay
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from ..warehouse.records import Overlay
from .context import Context, log
from .kinds import hold_out_kinds, kinds_of, require_known
from .settings import Settings
from .unasked import measure_unasked, measured_worth
from .witnesses import recheck_witnesses


@dataclass
class Overlaying:
    wanted: int
    before: int
    new: int = 0
    sizes: dict[int, int] = field(default_factory=dict)  # of the new ones
    discarded: dict[str, int] = field(default_factory=dict)  # drafts, by why
    rechecked: int = 0
    quarantined: int = 0  # of those
    faults: list[str] = field(default_factory=list)

    @property
    def reached(self) -> bool:
        return self.before + self.new >= self.wanted


def lay_overlays(context: Context, to: int | None = None) -> Overlaying:
    """Bring the admitted overlays to this number, or else to the setting's share of the pool."""
    settings = context.settings.overlays
    if to is not None and to < 0:
        raise BadInput(f"There cannot be {to} overlays. Give --to a number of 0 or more.")
    require_known(context, settings.kinds)
    _require_a_kind(context.settings)
    context.layout.check()
    with context.store.writing():
        hold_out_kinds(context)
        rechecked = recheck_witnesses(context)
        measure_unasked(context)
        rows = [
            row
            for row in context.fetch("overlayable")
            if not (row["is_foreign"] and context.isolation_problem(""))
            and (row["is_patch"] or settings.patch_only < 1)
        ]
        before = context.fetch("totals")[0]["overlays"]
        result = Overlaying(round(settings.share * len(rows)) if to is None else to, before)
        result.rechecked, result.quarantined = len(rechecked), sum(not w.holds for w in rechecked)
        sizes, discarded = Counter[int](), Counter[str]()
        for laid in _laid(context, {row["task_id"]: row["overlays"] for row in rows}, result):
            context.store.append(row for pair in laid.proved for row in pair[::-1])
            result.new += len(laid.proved)
            sizes.update(len(overlay.constraints) for overlay, _ in laid.proved)
            discarded += laid.discarded
            if laid.fault and laid.fault not in result.faults:
                result.faults.append(laid.fault)
                log.warning("Task %s gets no more overlays. %s", laid.task_id, laid.fault)
            log.info("Laying overlays: %d of %d", result.new, result.wanted - result.before)
        result.sizes, result.discarded = dict(sorted(sizes.items())), dict(discarded.most_common())
    return result


def _require_a_kind(settings: Settings) -> None:
    own, kinds = settings.overlays, kinds_of(settings)
    asked = [kinds[name] for name in own.kinds or kinds]
    if not (weighed := [kind for kind in asked if getattr(own.families, kind.family)]):
        raise BadInput(f"`overlays.families` gives {asked[0].name} no weight. Raise its family's.")
    if own.patch_only == 1 and not any(kind.reads_patch_only for kind in weighed):
        raise BadInput(
            f"A patch cannot show {weighed[0].name}, so it cannot be in a patch-only overlay. "
            "`taskmill overlay --list --patch-only` prints the kinds that can."
        )


def _laid(context: Context, admitted: dict[str, int], result: Overlaying) -> Iterator[Laid]:
    """The tasks take turns, those with the fewest overlays first. One that runs dry drops out."""
    seed, work = context.settings.overlays.seed, None
    while admitted and not result.reached:
        work = work or partial(lay_batch, context.settings, _mix(context))
        order = sorted(admitted, key=lambda task_id: digest("overlay", seed, task_id))
        counts, level = Counter[str](), min(admitted.values())
        while (missing := result.wanted - result.before - result.new - counts.total()) > 0:
            counts.update([task_id for task_id in order if admitted[task_id] <= level][:missing])
            level += 1
        known: dict[str, list[str]] = {task_id: [] for task_id in counts}
        for overlay in context.store.read(Overlay, task_id=counts.keys()):
            known[overlay.task_id].append(overlay.overlay_id)
        problems = context.runnable(counts.keys())
        for laid in context.run_batches(work, [(problems[t], counts[t], known[t]) for t in counts]):
            admitted[laid.task_id] += len(laid.proved)
            if len(laid.proved) < counts[laid.task_id]:
                del admitted[laid.task_id]
            yield laid


def _mix(context: Context) -> Mix:
    given: dict[str, Any] = context.settings.overlays.model_dump()
    given["kinds"] = [n for n in kinds_of(context.settings) if n in (given["kinds"] or [n])]
    given |= {"held_out": hold_out_kinds(context), "worth": measured_worth(context)}
    return Mix(**{name: given[name] for name in Mix.__dataclass_fields__})


def lay_batch(
    settings: Settings, mix: Mix, batch: tuple[Problem | ImageProblem, int, list[str]]
) -> Laid:
    return lay(*batch, mix, kinds_of(settings), settings.rollouts.rules)
