"""Tells the `runs` view, the webhook and Prefect's UI how the current flow run went."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from prefect.artifacts import create_table_artifact
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ..api.context import Context
from ..api.runs import record
from ..environments.installers import without_credentials
from ..warehouse.errors import TaskmillError
from ..warehouse.records import RunEvent, RunState
from .artifacts import tables
from .summary import STAGES, Summary

_SKIPPED = "Another refresh was still under way."


def run_name(stages: Sequence[str], due: datetime) -> str:
    some = [name for name in STAGES if name in stages]
    what = "-".join(some) if 0 < len(some) < len(STAGES) else "refresh"
    return f"{what}-{due.astimezone():%F-%H%M%S}"


class Journal:
    def __init__(
        self, context: Context, summary: Summary, stages: Sequence[str], *, has_ui: bool = True
    ) -> None:
        current = FlowRunContext.get()
        assert current and current.flow_run
        run = current.flow_run
        self._context, self.summary, self.stages = context, summary, tuple(stages)
        self._counts: dict[str, int] = {}
        self.started_by = (
            "schedule" if run.auto_scheduled else "prefect" if run.deployment_id else "command"
        )
        url = flow_run.get_flow_run_ui_url() if has_ui else None
        summary.name, summary.url = run.name, url and without_credentials(url)
        self._event = RunEvent(
            run_id=str(run.id) + f"-{run.run_count}" * (run.run_count > 1),
            sequence=1,
            name=run.name,
            started_by=self.started_by,
            stages=self.stages,
            state="running",
            url=summary.url,
        )

    def begin(self) -> None:
        record(self._context, self._event)
        self._counts = self._context.fetch("run_counts")[0]

    def skip(self) -> State:
        self._close("skipped", [_SKIPPED])
        return Completed(name="Skipped", message=_SKIPPED)

    def end(self) -> State:
        summary, problems = self.summary, self.summary.problems
        for key, description, rows in tables(summary, self._figures()):
            create_table_artifact(rows, key=key, description=description)
        if summary.gate and not summary.gate.passed:
            self._close("failed", problems)
            return Failed(name="GateFailed", message=" ".join(problems))
        self._close("fell_short" if problems else "succeeded", problems)
        return Completed(name="FellShort", message=" ".join(problems)) if problems else Completed()

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self._event.state == "running":
                state = "failed" if isinstance(error, Exception) else "interrupted"
                with suppress(TaskmillError, OSError):  # which would hide the first error
                    self._close(state, [_cause(error), *self.summary.problems])
            raise

    def _close(self, state: RunState, problems: Sequence[str]) -> None:
        ended = {"sequence": 2, "state": state, "problems": tuple(problems)}
        self._event = replace(self._event, **ended, **self._figures())
        record(self._context, self._event)

    def _figures(self) -> dict[str, Any]:
        """Counted in the store, since a stage that was tried again knows only of its last try."""
        summary, figures = self.summary, dict[str, Any]()
        if not self._counts:
            return figures
        with suppress(TaskmillError):
            now = self._context.fetch("run_counts")[0]
            figures |= {name: now[name] - before for name, before in self._counts.items()}
        if added := summary.added:
            failed = added.failed | summary.ungrown
            figures |= {"sources_built": len(added.built), "sources_failed": len(failed)}
        if gate := summary.gate:
            figures |= {"gate_passed": gate.passed, "newly_quarantined": gate.newly_quarantined}
        return figures | {
            "rechecked": summary.rechecked and summary.rechecked.checked,
            "pool": summary.totals.get("tasks"),
            "export": summary.export and summary.export.folder.resolve().name,
            "retries": summary.retries,
        }


def _cause(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "It was stopped or cancelled. The next run takes up its work."
    return str(error) if isinstance(error, TaskmillError) else f"{type(error).__name__}: {error}"
