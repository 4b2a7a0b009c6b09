"""The refresh flow: sources to exports, one subflow for each stage."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import FailedRun
from prefect.task_runners import ThreadPoolTaskRunner

from ..api.compacting import compact
from ..api.context import Context, log
from ..warehouse.errors import Fault
from .cluster import on_cluster
from .cluster.use import ClusterUse
from .journal import Journal, run_name
from .logs import logs_to_prefect
from .stages import WORK, WORK_ON_LAST_TRY
from .summary import Summary

NAME = "taskmill-refresh"
# These only add rows, so what is there can still be hardened, checked and exported.
_MAY_FALL_SHORT = ("grow", "overlay", "rollout")
_NEED_NO_NODES = ("build", "export")


def run_here(context: Context, stages: Sequence[str], summary: Summary, *, has_ui: bool) -> None:
    """In this process, which is the only refresh and the only writer. Errors are raised."""

    @flow(name=NAME, flow_run_name=run_name(stages, datetime.now(UTC)), persist_result=False)
    def whole() -> State:
        journal = Journal(context, summary, stages, has_ui=has_ui)
        with logs_to_prefect(), journal.recording_failure():
            run_stages(context, journal)
            return journal.end()

    with suppress(FailedRun):  # the gate, which the summary tells of
        whole()


def run_stages(context: Context, journal: Journal) -> None:
    journal.begin()
    summary = journal.summary
    with ExitStack() as stack:
        settle = None
        if context.settings.ray.address and set(journal.stages) - set(_NEED_NO_NODES):
            summary.cluster = ClusterUse()
            settle = stack.enter_context(on_cluster(context, summary.cluster))
        for name in journal.stages:
            began = time.monotonic()
            _run_stage(context, name, summary, settle)
            summary.seconds[name] = time.monotonic() - began
            log.info("%s: done in %.0f s", name, summary.seconds[name], extra={"lasting": True})
    compact(context)
    summary.totals = context.fetch("totals")[0]
    summary.funnel = {row["result"]: row["candidates"] for row in context.fetch("funnel")}
    summary.solve_rates = context.fetch("solve_rates")


def _run_stage(
    context: Context, name: str, summary: Summary, settle: Callable[[], None] | None
) -> None:
    """Prefect's own retries would repeat bad input too, so each try is a subflow."""
    for number, pause in enumerate((*context.settings.refresh.pauses, None), 1):
        work = (WORK_ON_LAST_TRY if pause is None else WORK)[name]
        try:
            _run_subflow(context, name, number, partial(work, context, summary), settle)
            return
        except (Fault, OSError) as error:
            if pause is None and name not in _MAY_FALL_SHORT:
                raise
            if pause is None:
                log.warning("%s: %s The refresh goes on without the rest of it.", name, error)
                summary.unfinished[name] = str(error)
                return
            log.warning("%s: %s Trying again in %g s.", name, error, pause)
            summary.retries += 1
            time.sleep(pause)


def _run_subflow(
    context: Context,
    name: str,
    number: int,
    work: Callable[[], None],
    settle: Callable[[], None] | None,
) -> None:
    runner = ThreadPoolTaskRunner(max_workers=context.settings.worker_count)

    # It closes over its work, since Prefect would send parameters to its server.
    @flow(name=f"taskmill-{name}", task_runner=runner, persist_result=False)  # pyright: ignore[reportArgumentType]
    def stage() -> None:
        try:
            work()
        finally:
            if settle:
                settle()

    stage.with_options(flow_run_name=name + f"-try-{number}" * (number > 1))()
