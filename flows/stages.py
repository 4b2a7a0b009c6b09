"""What each stage of a refresh does. Each may be repeated, and then does only what is left."""

from collections.abc import Callable

from ..api.adding import refresh_sources
from ..api.checkpoints import registry
from ..api.choosing import Selection
from ..api.context import Context
from ..api.exporting import export_latest
from ..api.grading import grade_rollouts
from ..api.growing import grow_for_refresh
from ..api.hardening import harden
from ..api.overlaying import lay_overlays
from ..api.rechecking import recheck_sample
from ..api.reporting import write_report
from ..api.sampling import sample_rollouts
from ..api.unasked import measure_unasked
from ..api.validating import validate
from ..rollouts import search
from ..warehouse.errors import BadInput, Fault, Refused
from .summary import STAGES, Summary


def _build(context: Context, summary: Summary) -> None:
    summary.added = refresh_sources(context, context.settings.refresh.pauses)
    if context.fetch("sources"):
        return
    if summary.added.failed:
        raise BadInput("No source could be built. Mend the causes given, or name other sources.")
    if not context.fetch("pool"):
        raise BadInput("Every source has been purged, and no task is left. Name other sources.")


def _grow(context: Context, summary: Summary) -> None:
    summary.seeded, summary.growth = grow_for_refresh(context)


def _grow_what_can(context: Context, summary: Summary) -> None:
    """A fault that outlasts the retries may be one source's, so then the others go on."""
    summary.seeded, summary.growth = grow_for_refresh(context, summary.ungrown)


def _overlay(context: Context, summary: Summary) -> None:
    summary.new_overlays = lay_overlays(context).new


def _rollout(context: Context, summary: Summary) -> None:
    """A server that is down does not hold up the other checkpoints or the later stages."""
    names = [search.NAME] * context.settings.rollouts.search
    summary.new_rollouts, fault = summary.new_rollouts or 0, None
    for name in names + [name for name, row in registry(context).items() if row.live]:
        try:
            result = sample_rollouts(context, name, Selection())
        except BadInput as error:
            summary.unsampled[name] = str(error)
            continue
        except Fault as error:
            fault = error
            continue
        summary.new_rollouts += result.new
        if result.new < result.wanted:
            summary.unsampled[name] = next(iter(result.errors), result.stopped or "")
    grade_rollouts(context, None)
    if fault:
        raise fault
    measure_unasked(context)


def _harden(context: Context, summary: Summary) -> None:
    only_sampled = context.settings.harden.run_looks_ahead_on == "sampled"
    summary.hardening = harden(context, (), resting=summary.unsampled, only_sampled=only_sampled)
    measure_unasked(context)


def _validate(context: Context, summary: Summary) -> None:
    suspects = summary.hardening.errors if summary.hardening else ()
    summary.rechecked = summary.rechecked or recheck_sample(context, suspects=suspects)
    summary.gate = summary.gate or validate(context)
    summary.report = write_report(context, None)


def _export(context: Context, summary: Summary) -> None:
    summary.gate = summary.gate or validate(context)
    if summary.gate.passed:
        try:
            summary.export = export_latest(context)
        except Refused as refusal:  # as when every task is held out
            summary.unexported = str(refusal)


WORK: dict[str, Callable[[Context, Summary], None]] = dict(
    zip(STAGES, (_build, _grow, _overlay, _rollout, _harden, _validate, _export), strict=True)
)
WORK_ON_LAST_TRY = WORK | {"grow": _grow_what_can}
