"""What every operation needs: the store, the settings, and rows turned into runnable things."""

import logging
from collections.abc import Collection
from functools import cached_property
from typing import Any

from ..environments.baseline import Baseline
from ..environments.sandboxes import Limits, Sandbox, choose_sandbox
from ..environments.workbench import Workbench
from ..verifiers.grading import Problem
from ..warehouse.errors import BadInput
from ..warehouse.layout import Layout
from ..warehouse.query import connect, fetch
from ..warehouse.records import BaselineTest, Case, Environment, FunctionCoverage, Task, Verifier
from ..warehouse.store import Store
from .batches import BatchRunner
from .settings import Settings

# INFO is passing progress. WARNING is something that the user should still see afterwards.
log = logging.getLogger("taskmill")


class Context:
    def __init__(self, layout: Layout, settings: Settings, run_batches: BatchRunner) -> None:
        self.layout, self.settings, self.run_batches = layout, settings, run_batches
        self.store = Store(layout)
        self._benches: dict[str, Workbench] = {}

    @cached_property
    def sandbox(self) -> Sandbox:
        sandbox = choose_sandbox(self.settings.sandbox.backend, self.settings.sandbox.docker_image)
        if not sandbox.isolated:
            log.warning(
                "Using the process sandbox, which isolates nothing. It runs only your own sources "
                "and edits that taskmill made. `taskmill doctor` says how to get isolation."
            )
        return sandbox

    @property
    def limits(self) -> Limits:
        chosen = self.settings.sandbox
        return Limits(chosen.memory_mb, chosen.processes, chosen.disk_mb, chosen.output_mb)

    def require_isolation(self, what: str) -> None:
        if not (self.sandbox.isolated or self.settings.sandbox.allow_unisolated_code):
            raise BadInput(
                f"{what} would run with your permissions, since the {self.sandbox.name} sandbox "
                "isolates nothing. Install bubblewrap or Docker (see `taskmill doctor`) and leave "
                'sandbox.backend at "auto", or if '
                "you trust the code set `allow_unisolated_code = true` under [sandbox] in "
                "taskmill.toml."
            )

    def fetch(self, query: str, **given: Any) -> list[dict[str, Any]]:
        with connect(self.layout) as connection:
            return fetch(connection, query, **given)

    def bench(self, environment_id: str) -> Workbench:
        if environment_id not in self._benches:
            (environment,) = self.store.read(Environment, environment_id=environment_id)
            self._benches[environment_id] = Workbench(
                environment, self.layout, self.sandbox, self.limits
            )
        return self._benches[environment_id]

    def baseline(self, environment_id: str) -> Baseline:
        return Baseline(
            tuple(self.store.read(BaselineTest, environment_id=environment_id)),
            tuple(self.store.read(FunctionCoverage, environment_id=environment_id)),
            tuple(self.store.read(Case, environment_id=environment_id)),
        )

    def problems(self, task_ids: Collection[str]) -> dict[str, Problem]:
        """Each task with its current verifier."""
        if not task_ids:
            return {}
        states = self.fetch("task_states", task_ids=list(task_ids))
        current = {(state["task_id"], state["verifier_version"]) for state in states}
        verifiers = {
            verifier.task_id: verifier
            for verifier in self.store.read(Verifier, task_id=task_ids)
            if (verifier.task_id, verifier.verifier_version) in current
        }
        tasks = self.store.read(Task, task_id=task_ids)
        baselines = {name: self.baseline(name) for name in {task.environment_id for task in tasks}}
        return {
            task.task_id: Problem(
                task,
                verifiers[task.task_id],
                self.bench(task.environment_id),
                baselines[task.environment_id],
            )
            for task in tasks
        }

    def resolve(self, prefix: str, *kinds: str) -> tuple[str, str]:
        """The kind and the whole id of the one thing whose id starts like this."""
        wanted = prefix.strip().lower()
        found = self.fetch("find_id", prefix=wanted, kinds=list(kinds)) if wanted else []
        if len(found) > 1:
            options = ", ".join(f"{row['kind']} {row['id']}" for row in found)
            raise BadInput(f"{prefix!r} starts several ids ({options}). Give more of it.")
        if not found:
            raise BadInput(
                f"No {' or '.join(kinds)} has the id {prefix!r}. "
                f'List some with: taskmill sql "select {kinds[0]}_id from {kinds[0]}s limit 10"'
            )
        return found[0]["kind"], found[0]["id"]
