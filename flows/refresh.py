"""The refresh flow: sources to exports, one subflow for each stage."""

import time
from collections.abc import Callable, Sequence

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.task_runners import ThreadPoolTaskRunner

from ..api.adding import add_sources, configured_sources
from ..api.checkpoints import registry
from ..api.choosing import Selection
from ..api.context import Context, log
from ..api.exporting import export_latest
from ..api.grading import grade_rollouts
from ..api.growing import seed_and_multiply
from ..api.hardening import harden
from ..api.overlaying import lay_overlays
from ..api.reporting import write_report
from ..api.sampling import sample_rollouts
from ..api.unasked import measure_unasked
from ..api.validating import validate
from ..rollouts import search
from ..warehouse.errors import BadInput, Refused
from .summary import STAGES, Summary


def _build(context: Context, summary: Summary) -> None:
    summary.added = add_sources(context, configured_sources(context))
    if not context.fetch("sources"):
        raise BadInput("No source could be built. Mend the causes above, or name other sources.")


def _grow(context: Context, summary: Summary) -> None:
    summary.seeded, summary.growth = seed_and_multiply(context)


def _overlay(context: Context, summary: Summary) -> None:
    summary.new_overlays = lay_overlays(context).new


def _rollout(context: Context, summary: Summary) -> None:
    """A server that is down does not hold up the other checkpoints or the later stages."""
    names = [search.NAME] * context.settings.rollouts.search
    summary.new_rollouts = 0
    for name in names + [name for name, row in registry(context).items() if row.live]:
        try:
            result = sample_rollouts(context, name, Selection())
        except BadInput as error:
            summary.unsampled[name] = str(error)
            continue
        summary.new_rollouts += result.new
        if result.new < result.wanted:
            summary.unsampled[name] = next(iter(result.errors), result.stopped or "")
    grade_rollouts(context, None)
    measure_unasked(context)


def _harden(context: Context, summary: Summary) -> None:
    only_sampled = context.settings.harden.run_looks_ahead_on == "sampled"
    summary.hardening = harden(context, (), resting=summary.unsampled, only_sampled=only_sampled)
    measure_unasked(context)


def _validate(context: Context, summary: Summary) -> None:
    summary.gate = validate(context)
    summary.report = write_report(context, None)


def _export(context: Context, summary: Summary) -> None:
    summary.gate = summary.gate or validate(context)
    if summary.gate.passed:
        try:
            summary.export = export_latest(context)
        except Refused as refusal:  # as when every task is held out
            summary.unexported = str(refusal)


_STAGES: dict[str, Callable[[Context, Summary], None]] = dict(
    zip(STAGES, (_build, _grow, _overlay, _rollout, _harden, _validate, _export), strict=True)
)


def refresh(context: Context, stages: Sequence[str], summary: Summary) -> None:
    """The flows close over their state, since Prefect would send parameters to its server."""

    def run_stage(name: str) -> None:
        runner = ThreadPoolTaskRunner(max_workers=context.settings.worker_count)

        @flow(name=f"taskmill-{name}", flow_run_name=name, task_runner=runner, persist_result=False)  # pyright: ignore[reportArgumentType]
        def stage() -> None:
            _STAGES[name](context, summary)

        began = time.monotonic()
        stage()
        summary.seconds[name] = time.monotonic() - began
        log.info("%s: done in %.0f s", name, summary.seconds[name], extra={"lasting": True})

    @flow(
        name="taskmill-refresh",
        flow_run_name=f"refresh-{time.strftime('%F-%H%M')}",
        persist_result=False,
    )
    def whole() -> None:
        for name in stages:
            run_stage(name)
        summary.totals = context.fetch("totals")[0]
        summary.funnel = {row["result"]: row["candidates"] for row in context.fetch("funnel")}
        summary.solve_rates = context.fetch("solve_rates")
        create_table_artifact([summary.totals], key="taskmill-totals")

    whole()
